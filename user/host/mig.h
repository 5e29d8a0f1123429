/* SPDX-License-Identifier: GPL-2.0 */
/* MIG, through NVML. Functions that return text give what went wrong, or NULL. */
#ifndef HOST_MIG_H
#define HOST_MIG_H

#include "host/nvml.h"
#include "plan/gpu.h"
#include "plan/step.h"

/* Its mode, profiles and instances. gpu->mig is the catalog's until the driver gives its own. */
const char *mig_observe(struct gpu *gpu, struct nv_device *device);
/* OP_MIG_MODE, OP_MIG_ADD and OP_MIG_REMOVE */
const char *mig_run(struct device *dev, const struct action *action);

#endif
