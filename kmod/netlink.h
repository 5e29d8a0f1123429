/* SPDX-License-Identifier: GPL-2.0 */
#ifndef GPUSLICE_NETLINK_H
#define GPUSLICE_NETLINK_H

#include <net/genetlink.h>

#include "gpuslice.h"

#define STRING_POLICY(size)                             \
	{                                               \
		.type = NLA_NUL_STRING, .len = (size)-1 \
	}

extern struct genl_family gpuslice_family;

/* netlink-ledger.c */
extern const struct nla_policy gpuslice_ledger_policy[GPUSLICE_A_ENTRY + 1];

int gpuslice_netlink_dump_entries(struct sk_buff *skb, struct netlink_callback *cb);
int gpuslice_netlink_set_ledger(struct sk_buff *skb, struct genl_info *info);

#endif
