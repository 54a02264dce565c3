/* Protection domains, and their memory keys and address handles. */
#include <sys/mman.h>

#include "soft_efa.h"

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
	int index;

	shared_lock();
	index = CLAIM(shared->pds);
	if (index >= 0)
		shared->pds[index] = (struct pd){ .owner = getpid(),
						  .verbs = { context, index },
						  .node = NODE_OF(context) };
	shared_unlock();
	return index < 0 ? refuse(ENOMEM) : &shared->pds[index].verbs;
}

int ibv_dealloc_pd(struct ibv_pd *verbs)
{
	shared->pds[verbs->handle].owner = 0;
	return 0;
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *start, size_t length, int access)
{
	struct mr mr = { getpid(),
			 { .context = pd->context, .pd = pd, .addr = start, .length = length },
			 pd->handle,
			 access };
	size_t slack = (uintptr_t)start % getpagesize();
	int index;

	if (access & (IBV_ACCESS_ON_DEMAND | IBV_ACCESS_REMOTE_ATOMIC))
		return refuse(EOPNOTSUPP);
	if (!length || msync((char *)start - slack, length + slack, MS_ASYNC))
		return BREACH(refuse(length ? EFAULT : EINVAL), "no %zu bytes at %p", length,
			      start);
	shared_lock();
	index = CLAIM(shared->mrs);
	mr.verbs.lkey = mr.verbs.rkey = (++shared->serial % 255 + 1) * MRS + index;
	if (index >= 0)
		shared->mrs[index] = mr;
	shared_unlock();
	return index < 0 ? refuse(ENOMEM) : &shared->mrs[index].verbs;
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *start, size_t length, uint64_t iova,
				unsigned access)
{
	return iova == (uintptr_t)start ? ibv_reg_mr(pd, start, length, (int)access)
					: refuse(EINVAL);
}

int ibv_dereg_mr(struct ibv_mr *verbs)
{
	shared_lock();
	CONTAINER_OF(verbs, struct mr, verbs)->owner = 0;
	shared_unlock();
	return 0;
}

struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	const uint8_t *gid = attr->grh.dgid.raw;
	unsigned node = (gid[14] << 8 | gid[15]) % NODES;
	union ibv_gid expected = gid_of(node);
	struct ibv_ah *ah;

	if (memcmp(gid, expected.raw, sizeof(expected)) != 0)
		return BREACH(refuse(EINVAL), "an address that is not on this fabric");
	ah = zeroed(sizeof(*ah));
	*ah = (struct ibv_ah){ pd->context, pd, node };
	shared->pds[pd->handle].handles[node]++;
	return ah;
}

int ibv_destroy_ah(struct ibv_ah *ah)
{
	shared->pds[ah->pd->handle].handles[ah->handle]--;
	free(ah);
	return 0;
}

int efadv_query_ah(struct ibv_ah *ah, struct efadv_ah_attr *attr, uint32_t size)
{
	*attr = (struct efadv_ah_attr){ .ahn = ah->handle };
	return 0;
}
