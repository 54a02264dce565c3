/* GPU memory, through a CUDA driver that is loaded only when a test asks for it. */
#pragma once

#include "base/error.h"

struct cuda;

/* Whether there is a driver, and a GPU with this number. */
int cuda_check(uint64_t number, struct error *err);

/* Take hold of a GPU, for the calling thread. Close `*opened` even if this fails. */
int cuda_open(struct cuda **opened, uint64_t number, struct error *err);
void cuda_close(struct cuda *cuda);

/* Let another thread use it. */
void cuda_enter(const struct cuda *cuda);

int cuda_device(const struct cuda *cuda);
const char *cuda_name(const struct cuda *cuda);

int cuda_allocate(const struct cuda *cuda, size_t bytes, char **base, struct error *err);
void cuda_free(const struct cuda *cuda, char *base);

/* If this fails, `to` holds zeros. */
void cuda_read(const struct cuda *cuda, void *to, const char *from, size_t length);
