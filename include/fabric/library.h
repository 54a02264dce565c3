/* The libfabric that was loaded: its version, its environment and its failures in words. */
#pragma once

#include <rdma/fabric.h>

#include "base/address.h"
#include "base/json.h"
#include "result/result.h"

/* These two do not start the library, so any process may call them. */
struct text library_version(void);
const char *library_path(void);

/* The interface version to ask for. efa takes a dma-buf only under a later one. */
uint32_t library_api(bool is_for_gpu);

/* Set what libfabric takes only from the environment. It reads that once, at its first call. */
void library_prepare(const struct spec *spec, const struct address *near,
		     const struct devices *ports);

/* The index of the GID from which verbs then sends datagrams. */
int library_datagram_gid(void);

/* Whether a process that was prepared for one spec (as on the wire) can run another. */
bool library_can_keep_settings(const json_t *earlier, const json_t *spec);

/*
 * Whether an entry's endpoints can be told how long a message to send without asking the receiver
 * first. Ends that differ in this refuse each other, so it is done only where both can.
 */
bool library_can_be_eager(const struct fi_info *info);

/* That length, for the endpoints that are opened from now on. 0 is the provider's own again. */
void library_set_eager(uint64_t bytes);

/* Every FI_ variable in force. */
void library_environment(struct variables *variables);

/* Describe a failed call on the entry `info`, with the remedy where one is known. */
void library_describe(struct error *err, const struct fi_info *info, const char *action, long code);
#define library_fail(err, info, action, code) (library_describe(err, info, action, code), -1)

/* The same, but a call that the provider declined gets its row's advice, if it has any. */
int library_advise(struct error *err, const struct fi_info *info, const char *action, long code,
		   enum advice advice);
