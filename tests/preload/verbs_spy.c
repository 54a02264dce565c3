/*
 * Preloaded under the real verbs provider. It appends to the file SPY_LOG the class that each queue
 * pair is given, and the ordering of each registration, as rdma-core's own header defines them.
 * SPY_FORCED_CLASS makes it an adapter that overrides the class. Each device has a second port,
 * whose MTU is 4096.
 */
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>

#define REAL(name) ((typeof(&(name)))dlsym(dlopen("libibverbs.so.1", RTLD_LAZY), #name))

#undef ibv_query_port

static void note(const char *what, unsigned value)
{
	const char *path = getenv("SPY_LOG");
	FILE *log = path ? fopen(path, "ae") : NULL;

	if (!log)
		return;
	fprintf(log, "%s=%u\n", what, value);
	fclose(log);
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
	const char *forced = getenv("SPY_FORCED_CLASS");

	if (attr_mask & IBV_QP_AV && forced)
		attr->ah_attr.grh.traffic_class = (uint8_t)strtoul(forced, NULL, 10);
	if (attr_mask & IBV_QP_AV)
		note("class", attr->ah_attr.grh.traffic_class);
	return REAL(ibv_modify_qp)(qp, attr, attr_mask);
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				unsigned access)
{
	note("relaxed", !!(access & IBV_ACCESS_RELAXED_ORDERING));
	return REAL(ibv_reg_mr_iova2)(pd, addr, length, iova, access);
}

int ibv_query_port(struct ibv_context *context, uint8_t port_num,
		   struct _compat_ibv_port_attr *port_attr)
{
	int rc = REAL(ibv_query_port)(context, 1, port_attr);

	if (port_num == 2)
		((struct ibv_port_attr *)port_attr)->active_mtu = IBV_MTU_4096;
	return rc;
}
