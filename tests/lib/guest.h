/* SPDX-License-Identifier: GPL-2.0 */
/* For tests in the guest. Devices are named without their domain: "01:00.0". */
#ifndef GUEST_H
#define GUEST_H

#include "lib/run.h"
#include "rig/cards.h"

/* The debug kernel checks no signatures, and so lacks this. */
#define SIG_ENFORCE "/sys/module/module/parameters/sig_enforce"
#define DEVICES "/sys/bus/pci/devices/0000:"
#define BOOKS "/sys/class/gpuslice/0000:"
#define SAVED "/etc/gpuslice/0000:"
#define OVERRIDES "/etc/driverctl.d/pci-0000:"
#define NOBODY "setpriv --reuid 65534 --regid 65534 --clear-groups "

/* No cards, nothing saved, no holders; the module, vfio-pci and the stand-ins loaded */
void guest_reset(void);

/* "-" for none */
const char *driver(const char *dev);
const char *override_of(const char *dev);
int pci_put(const char *dev, const char *attr, const char *value);
const char *vfio_node(const char *dev);
/* The size of BAR 0 */
long bar_mib(const char *dev);
/* The first match, or "(missing)" */
const char *find(const char *fmt, ...) PRINTF(1, 2);
/* The /dev path for the sysfs folder that @pattern matches below the device */
const char *node(const char *dev, const char *pattern);
/* Every binding, override, VF count, saved file and journal */
const char *host_state(void);

/* The helper under lib/fault.c, with its output in /tmp/log */
pid_t start_faulty(const char *how, int n, const char *command);
/* Likewise, and stopped by SIGSTOP after its @n-th change */
pid_t stopped_after(int n, const char *command);

enum hold {
	HOLD_OPEN,
	HOLD_MAPPED, /* a DRM buffer or a framebuffer, with the descriptor closed */
	HOLD_CONTAINED, /* in other namespaces, through a node of its own */
	HOLD_THREAD, /* by a thread that outlived the main one */
	HOLD_IN_FLIGHT, /* sent over a socket and not received, so in no process */
};

/* A process called "holder" in the unit holder.service; 0 if it could not open @path */
pid_t hold(const char *path, enum hold how);
void release(pid_t pid);
/* A paused QEMU called "win11", with the arguments that @export prints; 0 if it does not start */
pid_t start_vm(const char *export);

#define GUEST_FIXTURE(name) STATELESS_FIXTURE(name, guest_reset(), (void)0)
/* For tests that take the host as the boot left it */
#define PLAIN_FIXTURE(name) STATELESS_FIXTURE(name, run("udevadm settle"), (void)0)

#endif
