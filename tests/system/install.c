// SPDX-License-Identifier: GPL-2.0
/*
 * The first boot of a host with systemd and udev: twin Navi 10s in slots 1 and
 * 2, and an Alder Lake iGPU in slot 3. The tests run in order, and leave the
 * disk that reboot.c boots.
 */

#include "lib/guest.h"
#include "lib/test.h"

#define VIRSH "virsh -q -c qemu:///system "

PLAIN_FIXTURE(install)

/* The helper is compiled already, since that would take ten minutes here. The module is not. */
TEST_F_TIMEOUT(install, from_a_clone_that_is_then_deleted, 600)
{
	EXPECT_NE(0, run("modinfo gpuslice"));
	SH("git config --global safe.directory '*'; git clone -q file:///src/build/guest/origin /tmp/clone; "
	   "install -Dt /tmp/clone/build /src/build/guest/gpuslice; "
	   "make -C /tmp/clone -o build/gpuslice install install-driverctl; rm -r /tmp/clone");
	EXITS(0, run("dkms status gpuslice"));
	HAS(out, ": installed");
	IS("navi10", cat(BOOKS "02:00.0/reset/family"));
	IS("host", cat(BOOKS "02:00.0/state"));
}

static void define_vm(struct __test_metadata *_metadata, const char *name, const char *managed,
		      const char *more)
{
	put("/tmp/xml",
	    strf("<domain type='qemu'><name>%s</name><memory unit='MiB'>16</memory>"
		 "<os><type machine='pc'>hvm</type></os><devices>"
		 "<controller type='usb' model='none'/><memballoon model='none'/>"
		 "<hostdev mode='subsystem' type='pci' managed='%s'><source>"
		 "<address domain='0' bus='2' slot='0' function='0'/></source></hostdev>"
		 "%s</devices></domain>",
		 name, managed, more));
	EXITS(0, run(VIRSH "define /tmp/xml"));
}

TEST_F_TIMEOUT(install, libvirt_lends_one_twin, 300)
{
	const char *before = host_state(), *qemu;
	long twin_probes = sim_get(1, 0, "probes");

	put("/etc/libvirt/qemu.conf",
	    "user = \"root\"\ngroup = \"root\"\nsecurity_driver = \"none\"\n"
	    "namespaces = []\ncgroup_controllers = []\n");
	SH("mkdir -p /etc/libvirt/hooks/qemu.d; "
	   "ln -s /usr/local/share/gpuslice/hooks/libvirt /etc/libvirt/hooks/qemu.d/gpuslice; "
	   "systemctl start libvirtd");
	define_vm(_metadata, "first", "no", "");
	define_vm(_metadata, "second", "yes", "");
	define_vm(_metadata, "broken", "no",
		  "<serial type='file'><source path='/nowhere/log'/></serial>");

	EXITS(0, run(VIRSH "start first --paused"));
	IS("vfio-pci", driver("02:00.1"));
	qemu = cat("/run/libvirt/qemu/first.pid");
	SH("ls -l /proc/%s/fd | grep -q vfio-device", qemu);
	EXITS(1, run(VIRSH "start second"));
	HAS(err, strf("(pid %s", qemu));

	SH("systemctl restart libvirtd");
	EXITS(0, run(VIRSH "domstate first"));
	HAS(out, "paused");
	SH("ls -l /proc/%s/fd | grep -q vfio-device", qemu);
	EXITS(0, run(VIRSH "destroy first"));
	IS(before, host_state());

	EXITS(0, run(VIRSH "start second --paused"));
	EXITS(0, run(VIRSH "destroy second"));
	IS(before, host_state());
	EXITS(1, run(VIRSH "start broken"));
	HAS(err, "/nowhere/log");
	IS(before, host_state());
	EXPECT_EQ(twin_probes, sim_get(1, 0, "probes"));
	SH("systemctl stop libvirtd.service 'libvirtd*.socket'");
}

TEST_F_TIMEOUT(install, bind_and_make_vfs, 60)
{
	GPUSLICE(0, "bind 02:00.0");
	GPUSLICE(0, "vf set 03:00.0 7 --vfio");
	IS("vfio", cat(BOOKS "02:00.0/state"));
	IS("7", cat(BOOKS "03:00.0/slices/vfs_assigned"));
}

static void wait_for_units(struct __test_metadata *_metadata)
{
	SH("udevadm settle");
	EVENTUALLY(sh("systemctl list-jobs | grep gpuslice"));
}

static void replug(struct __test_metadata *_metadata, int slot, const char *model)
{
	wait_for_units(_metadata);
	sim_remove(slot);
	SH("udevadm settle");
	sim_add(slot, model);
}

TEST_F_TIMEOUT(install, hotplug, 120)
{
	/* Without the module the host driver wins the race, and the rule corrects that. */
	SH("rmmod gpuslice");
	replug(_metadata, 2, "navi10");
	EVENTUALLY(streq(driver("02:00.0"), "vfio-pci") && streq(driver("02:00.1"), "vfio-pci"));
	EXPECT_EQ(1, sim_get(2, 0, "probes"));

	SH("modprobe gpuslice");
	wait_for_units(_metadata);
	replug(_metadata, 2, "navi10");
	EVENTUALLY(streq(driver("02:00.0"), "vfio-pci") && streq(driver("02:00.1"), "vfio-pci"));
	EXPECT_EQ(0, sim_get(2, 0, "probes") + sim_get(2, 1, "probes"));

	replug(_metadata, 3, "alderlake");
	EVENTUALLY(streq(cat(BOOKS "03:00.0/slices/vfs_assigned"), "7"));
	EXPECT_EQ(0, sim_get(3, 0, "vf_probes"));
}

TEST_F_TIMEOUT(install, a_covered_card_is_prepared_with_nothing_saved, 60)
{
	/* Were it loaded, Linux would choose its method unasked. */
	wait_for_units(_metadata);
	SH("modprobe -r vendor-reset");
	replug(_metadata, 1, "navi10");
	EVENTUALLY(streq(cat(DEVICES "01:00.0/reset_method"), "device_specific"));
	EXPECT_FALSE(exists(SAVED "01:00.0.json"));
	IS("amdgpu", driver("01:00.0"));
}

TEST_F_TIMEOUT(install, vfs_return_with_their_driver, 60)
{
	wait_for_units(_metadata);
	SH("rmmod i915; udevadm settle");
	IS("0", cat(BOOKS "03:00.0/slices/vfs_enabled"));
	SH("modprobe i915");
	EVENTUALLY(streq(cat(BOOKS "03:00.0/slices/vfs_assigned"), "7"));
	EXPECT_EQ(0, sim_get(3, 0, "vf_probes"));
}

TEST_F_TIMEOUT(install, driverctls_files_unit_and_aliases, 120)
{
	put(OVERRIDES "04:00.0", "vfio-pci\n");
	sim_add(4, "usb");
	EVENTUALLY(streq(driver("04:00.0"), "vfio-pci"));
	EVENTUALLY(!run(
		"systemctl is-active sys-devices-pci0000:00-0000:00:0c.0-0000:04:00.0-vfio.device"));

	EXITS(0, run("driverctl --nosave unset-override 0000:04:00.0"));
	IS("xhci_hcd", driver("04:00.0"));
	EXITS(0, run("systemctl restart driverctl@pci-0000:04:00.0.service"));
	IS("vfio-pci", driver("04:00.0"));

	/* For the next boot */
	EXITS(0, run("driverctl set-override 0000:00:06.0 uio_pci_generic"));
}

TEST_F_TIMEOUT(install, stand_in_for_the_services_that_need_gpus, 60)
{
	struct strings names =
		str_split("libvirtd virtqemud pve-guests slurmd display-manager", " ");
	const char **name;

	put("/etc/systemd/system/late-i915.service",
	    "[Service]\nExecStart=sh -c 'sleep 5; modprobe i915'\n");
	vec_each(name, &names)
		put(strf("/etc/systemd/system/%s.service", *name),
		    "[Service]\nExecStart=-cp -t /run/%N " BOOKS "02:00.0/state " BOOKS
		    "03:00.0/slices/vfs_assigned\nRuntimeDirectory=%N\nRemainAfterExit=yes\n");
	SH("systemctl --no-reload add-wants multi-user.target %s", str_join(&names, " "));
}

TEST_HARNESS_MAIN
