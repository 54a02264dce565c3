/* The stock table, to the column. Its short forms cut digits off; they do not round. */
#include "compat/pingpong.h"

#include <inttypes.h>
#include <stdio.h>

static struct text short_size(uint64_t bytes)
{
	static const char *const suffixes[] = { "", "k", "m", "g" };
	size_t rank = 0;

	while (rank + 1 < COUNT_OF(suffixes) && bytes >> 10 * (rank + 1))
		rank++;
	uint64_t whole = bytes >> 10 * rank;
	uint64_t tenths = (bytes - (whole << 10 * rank)) * 10 >> 10 * rank;

	if (whole < 10 && tenths)
		return text_format("%" PRIu64 ".%" PRIu64 "%s", whole, tenths, suffixes[rank]);
	return text_format("%" PRIu64 "%s", whole, suffixes[rank]);
}

static struct text short_count(uint64_t count)
{
	static const char *const suffixes[] = { "", "k", "m", "b" };
	size_t rank = 0;

	for (; rank + 1 < COUNT_OF(suffixes) && count >= 1000; rank++)
		count /= 1000;
	return text_format("%" PRIu64 "%s", count, suffixes[rank]);
}

void pingpong_print_titles(void)
{
	puts("bytes   #sent   #ack     total       time     MB/sec    usec/xfer   Mxfers/sec");
}

void pingpong_print_row(uint64_t size, uint64_t sent, uint64_t acknowledged, double seconds)
{
	uint64_t transfers = 2 * sent,
		 difference = MAX(sent, acknowledged) - MIN(sent, acknowledged);
	double microseconds = seconds * 1e6;
	const char *sign = !difference ? "=" : sent < acknowledged ? "-" : "+";

	printf("%-8s%-8s%s%-8s%-8s", short_size(size).s, short_count(sent).s, sign,
	       short_count(difference ? difference : sent).s, short_size(size * transfers).s);
	printf("%8.2fs%10.2f%11.2f%11.2f\n", seconds, (double)(size * transfers) / microseconds,
	       microseconds / (double)transfers, (double)transfers / microseconds);
}
