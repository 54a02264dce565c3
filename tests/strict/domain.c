/* The fabric and the domain: they own the other objects, and must outlive them. */
#include "strict.h"

struct fabric {
	struct fid_fabric fid;
	int domains;
};

static int domain_close(struct fid *fid)
{
	struct domain *domain = (struct domain *)fid;

	if (!LIST_EMPTY(&domain->endpoints))
		breach("domain closed before its endpoints");
	if (!LIST_EMPTY(&domain->regions))
		breach("domain closed before its memory regions");
	if (!LIST_EMPTY(&domain->keys))
		breach("domain closed before its raw keys were unmapped");
	if (domain->queues_and_vectors)
		breach("domain closed before its completion queues and address vectors");
	domain->fabric->domains--;
	free(domain);
	return 0;
}

static int domain_refuse_counter(struct fid_domain *fid, struct fi_cntr_attr *attr,
				 struct fid_cntr **out, void *context)
{
	return -FI_ENOSYS;
}

static struct fi_ops domain_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = domain_close,
	.control = mr_key_control,
};

static struct fi_ops_domain domain_ops = {
	.size = sizeof(struct fi_ops_domain),
	.av_open = av_open,
	.cq_open = cq_open,
	.endpoint = endpoint_open,
	.cntr_open = domain_refuse_counter,
};

/* Where the endpoint chooses the adapter, nothing reads the domain's name. */
static const struct adapter *find_adapter(const char *domain)
{
	for (size_t i = 0; adapter_at(i); i++)
		if (mode.choose_unit || !strcmp(adapter_at(i)->domain, domain))
			return adapter_at(i);
	breach("fi_domain for %s, which fi_getinfo did not list", domain);
}

static int domain_open(struct fid_fabric *fid, struct fi_info *info, struct fid_domain **out,
		       void *context)
{
	const struct adapter *adapter = find_adapter(info->domain_attr->name);
	int job_key = mode.job_key ? mode.job_key(adapter->domain) : 0;
	struct domain *domain;

	if (job_key < 0)
		return job_key;
	domain = allocate(sizeof(*domain));
	domain->adapter = adapter;
	domain->job_key = (uint16_t)job_key;
	domain->fid.fid = (struct fid){ FI_CLASS_DOMAIN, context, &domain_fid_ops };
	domain->fid.ops = &domain_ops;
	domain->fid.mr = &mr_ops;
	domain->fabric = (struct fabric *)fid;
	domain->fabric->domains++;
	*out = &domain->fid;
	return 0;
}

static int fabric_close(struct fid *fid)
{
	struct fabric *fabric = (struct fabric *)fid;

	if (fabric->domains)
		breach("fabric closed before its domains");
	free(fabric);
	return 0;
}

static int fabric_refuse_event_queue(struct fid_fabric *fid, struct fi_eq_attr *attr,
				     struct fid_eq **out, void *context)
{
	return -FI_ENOSYS;
}

static struct fi_ops fabric_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = fabric_close,
};

static struct fi_ops_fabric fabric_ops = {
	.size = sizeof(struct fi_ops_fabric),
	.domain = domain_open,
	.eq_open = fabric_refuse_event_queue,
};

int fabric_open(struct fi_fabric_attr *attr, struct fid_fabric **out, void *context)
{
	struct fabric *fabric = allocate(sizeof(*fabric));

	fabric->fid.fid = (struct fid){ FI_CLASS_FABRIC, context, &fabric_fid_ops };
	fabric->fid.ops = &fabric_ops;
	*out = &fabric->fid;
	return 0;
}
