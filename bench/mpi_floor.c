/*
 * The least that an MPI program can do to sweep all pairs, with no checks and no verdict: every
 * rank sends COUNT messages to every other. mpi_sweep.py builds it, and times it from outside.
 *
 * Usage: mpirun ... mpi_floor SIZE COUNT
 */
#include <err.h>
#include <mpi.h>
#include <stdlib.h>

enum { WINDOW = 8 };

/* In round k each rank sends to the one k ahead, and receives from the one k behind. */
static void sweep(char *buffer, int size, int count)
{
	MPI_Request requests[2 * WINDOW];
	int rank, ranks;

	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	for (int k = 1; k < ranks; k++) {
		MPI_Barrier(MPI_COMM_WORLD);
		for (int done = 0; done < count; done += WINDOW) {
			int batch = count - done < WINDOW ? count - done : WINDOW;

			for (int i = 0; i < batch; i++)
				MPI_Irecv(buffer + (size_t)(i + 1) * size, size, MPI_BYTE,
					  (rank - k + ranks) % ranks, 0, MPI_COMM_WORLD,
					  &requests[i]);
			for (int i = 0; i < batch; i++)
				MPI_Isend(buffer, size, MPI_BYTE, (rank + k) % ranks, 0,
					  MPI_COMM_WORLD, &requests[batch + i]);
			/* NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): it cannot count */
			MPI_Waitall(2 * batch, requests, MPI_STATUSES_IGNORE);
		}
	}
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: mpi_floor SIZE COUNT");

	int size = (int)strtol(argv[1], NULL, 10), count = (int)strtol(argv[2], NULL, 10);
	char *buffer = calloc(WINDOW + 1, (size_t)size);

	if (!buffer)
		err(1, "calloc");
	MPI_Init(&argc, &argv);
	sweep(buffer, size, count);
	MPI_Finalize();
	free(buffer);
	return 0;
}
