/*
 * Preloaded to give an interface the statistics of pause frames and FEC that a veth lacks. The real
 * kernel judges each request first: only its answer "not supported" is replaced. The counts are the
 * numbers in the files tx_pause, rx_pause, corrected and uncorrected of the folder ETHTOOL_COUNTS.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include <linux/ethtool_netlink.h>
#include <linux/genetlink.h>

static __u64 count_in(const char *name)
{
	char text[512];

	snprintf(text, sizeof(text), "%s/%s", getenv("ETHTOOL_COUNTS"), name);

	FILE *file = fopen(text, "re");

	if (!file || !fgets(text, sizeof(text), file))
		abort();
	fclose(file);
	return strtoull(text, NULL, 10);
}

static char *put(char *at, int type, const void *value, size_t length)
{
	*(struct nlattr *)at = (struct nlattr){ NLA_HDRLEN + length, type };
	memcpy(at + NLA_HDRLEN, value, length);
	return at + NLA_HDRLEN + NLA_ALIGN(length);
}

/* Whether the header of a request asks for statistics. */
static int wants_statistics(const struct nlmsghdr *request)
{
	const char *nest = (const char *)NLMSG_DATA(request) + GENL_HDRLEN;

	for (const char *at = nest + NLA_HDRLEN; at < nest + ((struct nlattr *)nest)->nla_len;
	     at += NLA_ALIGN(((struct nlattr *)at)->nla_len))
		if (((struct nlattr *)at)->nla_type == ETHTOOL_A_HEADER_FLAGS)
			return !!(*(const __u32 *)(at + NLA_HDRLEN) & ETHTOOL_FLAG_STATS);
	return 0;
}

static ssize_t answer(struct nlmsghdr *reply, int command, int family)
{
	char *at = (char *)NLMSG_DATA(reply) + GENL_HDRLEN;
	_Alignas(8) char stats[128];
	char *end = stats;

	if (command == ETHTOOL_MSG_PAUSE_GET) {
		end = put(end, ETHTOOL_A_PAUSE_STAT_TX_FRAMES, &(__u64){ count_in("tx_pause") }, 8);
		end = put(end, ETHTOOL_A_PAUSE_STAT_RX_FRAMES, &(__u64){ count_in("rx_pause") }, 8);
		at = put(at, ETHTOOL_A_PAUSE_RX, "\1", 1);
		at = put(at, NLA_F_NESTED | ETHTOOL_A_PAUSE_STATS, stats, (size_t)(end - stats));
	} else if (command == ETHTOOL_MSG_FEC_GET) {
		__u64 uncorrected = count_in("uncorrected");
		const __u64 by_lane[] = { uncorrected, 0, uncorrected };

		end = put(end, ETHTOOL_A_FEC_STAT_CORRECTED, &(__u64){ count_in("corrected") }, 8);
		end = put(end, ETHTOOL_A_FEC_STAT_UNCORR, by_lane, sizeof(by_lane));
		at = put(at, NLA_F_NESTED | ETHTOOL_A_FEC_STATS, stats, (size_t)(end - stats));
	}
	*reply = (struct nlmsghdr){ .nlmsg_len = at - (char *)reply, .nlmsg_type = family };
	return reply->nlmsg_len;
}

ssize_t recv(int fd, void *buf, size_t n, int flags)
{
	ssize_t length = recvfrom(fd, buf, n, flags, NULL, NULL);
	struct nlmsghdr *reply = buf;
	struct nlmsgerr *refusal = NLMSG_DATA(reply);
	int saved = errno, domain = 0;

	getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){ sizeof(domain) });
	errno = saved;
	if (domain != AF_NETLINK || length <= 0 || reply->nlmsg_type != NLMSG_ERROR ||
	    refusal->error != -EOPNOTSUPP || !wants_statistics(&refusal->msg))
		return length;
	return answer(reply, ((struct genlmsghdr *)NLMSG_DATA(&refusal->msg))->cmd,
		      refusal->msg.nlmsg_type);
}
