// SPDX-License-Identifier: GPL-2.0
/* A boot with intel_iommu=off */

#include "lib/doctor.h"
#include "lib/guest.h"

GUEST_FIXTURE(no_iommu)

TEST_F(no_iommu, nothing_goes_to_vfio)
{
	const char *before;

	sim_add(1, "navi10");
	sim_add(3, "alderlake");
	before = host_state();
	GPUSLICE(3, "bind 01:00.0 --force --json");
	IS("no-iommu-group", field("refusals.0.id"));
	GPUSLICE(3, "vf set 03:00.0 2 --vfio");
	GPUSLICE(1, "set-override 01:00.0 vfio-pci");
	IS(before, host_state());
	GPUSLICE(0, "vf set 03:00.0 2");
}

/* The last test of this boot, since sig_enforce cannot be turned off again */
TEST_F_TIMEOUT(no_iommu, doctor_tells_tainted_from_rejected, 60)
{
	if (!exists(SIG_ENFORCE))
		SKIP(return, "this kernel checks no signatures");
	sim_add(1, "navi10");
	put(SIG_ENFORCE, "1");
	EXITS(1, run("modprobe vendor_reset"));
	doctor_at(_metadata, "", "/tmp/snapshot", 3, "");
	HAS(EVIDENCE("iommu-off"), "has intel_iommu=off");
	HAS(EVIDENCE("module-tainted"), "gpuslice is loaded");
	HAS(EVIDENCE("module-rejected"), "vendor_reset is not signed");
	HAS(FIX("module-rejected"), "mokutil --import /var/lib/dkms/mok.pub");

	/* A module that Debian signed stands in, first with the kernel's keys and then without. */
	put("/run/modprobe.d/signed.conf", "alias vendor_reset pci_stub\n");
	doctor_at(_metadata, "", "/tmp/snapshot", 3, "");
	NO_FINDING("module-rejected");
	put("/tmp/keys", "0badf00d I------ 1 perm 1f010000 0 0 asymmetri Another key: X509.rsa\n");
	SH("mount --bind /tmp/keys /proc/keys");
	doctor_at(_metadata, "", "/tmp/snapshot", 3, "");
	HAS(EVIDENCE("module-rejected"), "a key that is not enrolled");
}

TEST_HARNESS_MAIN
