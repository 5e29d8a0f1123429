// SPDX-License-Identifier: GPL-2.0
/* driverctl's verbs, beside Debian's driverctl. docs/driverctl.md has each difference. */

#include "lib/guest.h"
#include "lib/test.h"

#define THEIRS "/opt/driverctl/usr/sbin/driverctl"
#define NIC "00:06.0"

GUEST_FIXTURE(driverctl)

/* The status and output of each command, and the device and file that it leaves */
static const char *transcript(const char *program, const char *const *commands, size_t count)
{
	struct strings lines = {};
	size_t i;
	int status;

	for (i = 0; i < count; i++) {
		status = run("%s %s", program, commands[i]);
		vec_push(&lines, strf("%s: %d\n%s%s %s [%s] %s", commands[i], status, out,
				      driver("01:00.0"), override_of("01:00.0"),
				      cat(OVERRIDES "01:00.0"), driver("01:00.1")));
	}
	return str_join(&lines, "\n");
}

TEST_F_TIMEOUT(driverctl, does_what_the_real_one_does, 180)
{
	static const char *const commands[] = {
		"list-overrides",
		"list-persisted",
		"load-override 0000:01:00.0",
		"set-override 0000:01:00.0 pci-stub",
		"list-devices",
		"list-overrides display",
		"list-overrides storage",
		"-b pci list-persisted",
		"--nosave set-override pci/0000:01:00.0 none",
		"list-overrides",
		"load-override 0000:01:00.0",
		"--nosave unset-override 0000:01:00.0",
		"--noprobe set-override 0000:01:00.0 pci-stub",
		"unset-override 0000:01:00.0",
		"--noprobe --nosave set-override 0000:01:00.0 none",
		"--noprobe unset-override 0000:01:00.0",
		"set-override 0000:01:00.0 no_such_driver",
		"set-override 0000:08:00.0 pci-stub",
		"--bus platform list-persisted",
		"--bus nosuchbus list-devices",
		"list-devices nosuchclass",
		"set-override 0000:01:00.0 vfio-pci",
	};
	const char *theirs;

	SH("modprobe pci-stub");
	sim_add(1, "navi10");
	theirs = transcript(THEIRS, commands, ARRAY_SIZE(commands));
	HAS(theirs, "0000:01:00.0 pci-stub [*]\n");
	guest_reset();
	sim_add(1, "navi10");
	IS(theirs, transcript("driverctl", commands, ARRAY_SIZE(commands)));
}

TEST_F(driverctl, each_reads_the_others_files)
{
	sim_add(1, "navi10");
	EXITS(0, run("driverctl set-override 01:00.0 PCI_STUB"));
	EXITS(0, run("driverctl --nosave unset-override 01:00.0"));
	EXITS(0, run(THEIRS " load-override 0000:01:00.0"));
	IS("pci-stub", driver("01:00.0"));

	put(OVERRIDES "01:00.1", "\r\nvfio_pci\r\n\r\n");
	GPUSLICE(0, "udev --override pci-0000:01:00.1");
	IS("vfio-pci", driver("01:00.1"));
	SH("printf '\\r\\nvfio_pci\\r\\n\\r\\n' | cmp - " OVERRIDES "01:00.1");
	EXPECT_FALSE(exists(SAVED "01:00.1.json"));
}

TEST_F(driverctl, the_boot_unit_does_not_wait_for_udev)
{
	sim_add(1, "navi10");
	sim_add(3, "alderlake");
	GPUSLICE(0, "vf set 03:00.0 1");
	GPUSLICE(0, "vf set 03:00.0 0 --nosave");
	put(OVERRIDES "01:00.0", "vfio-pci\n");
	put(OVERRIDES "03:00.1", "pci-stub\n");
	put(OVERRIDES "07:00.0", "vfio-pci\n");
	GPUSLICE(0, "udev");
	IS("vfio-pci", driver("01:00.0"));
	IS("pci-stub", driver("03:00.1"));

	/* driverctl's own rule keeps the job. */
	GPUSLICE(0, "--nosave unset-override 01:00.0");
	SH("mkdir -p /run/udev/rules.d; cp /opt/driverctl/usr/lib/udev/rules.d/05* /run/udev/rules.d");
	GPUSLICE(0, "udev");
	IS("amdgpu", driver("01:00.0"));
}

TEST_F(driverctl, verbose_adds_the_model)
{
	sim_add(1, "navi10");
	EXITS(0, run("driverctl -v list-devices display"));
	HAS(out, "0000:01:00.0 amdgpu (Navi 10 [");
	put("/run/udev/data/+pci:0000:01:00.0", "E:ID_MODEL_FROM_DATABASE=Navi 10 (Pulse)\n");
	EXITS(0, run("driverctl --debug list-devices display"));
	HAS(out, "0000:01:00.0 amdgpu (Navi 10 (Pulse))\n");
}

TEST_F(driverctl, usage)
{
	sim_add(1, "navi10");
	EXITS(1, run("driverctl"));
	HAS(out, "Usage: driverctl");
	EXITS(0, run("driverctl -h"));
	EXITS(1, run("driverctl --no-save set-override 01:00.0 none"));
	HAS(err, "driverctl: unknown option");
	EXITS(1, run("driverctl set-override 01:00.0"));
	EXITS(1, run("driverctl bind 01:00.0"));
	EXITS(1, run("driverctl set-override ../../x none"));
	EXITS(1, run("driverctl set-override 01:00.0 ../x"));
	EXITS(1, run("driverctl unset-override 01:00.7"));
	EXITS(1, run("driverctl list-overrides"));
	LACKS(err, "too old");
	IS("amdgpu", driver("01:00.0"));

	EXITS(0, run("env SUBSYSTEM=net DEVPATH=/devices/x driverctl set-override 01:00.0 none"));
	IS("none", override_of("01:00.0"));
	SH("driverctl set-override 01:00.0 ''");
	IS("amdgpu", driver("01:00.0"));
}

TEST_F(driverctl, refuses_what_would_hurt)
{
	const char *before;

	sim_add(1, "navi10");
	sim_add(2, "rtx5090");
	sim_add(3, "alderlake");
	pci_put("03:00.0", "sriov_numvfs", "1");
	GPUSLICE(0, "set-override 01:00.0 vfio-pci");
	ASSERT_NE(0, hold(vfio_node("01:00.0"), HOLD_OPEN));
	sim_set(2, 0, "dead", "1");
	sim_set(2, 1, "fail_probe", "vfio-pci");
	before = host_state();

	GPUSLICE(0, "set-override 01:00.0 vfio-pci");
	GPUSLICE(1, "unset-override 01:00.0 --force");
	GPUSLICE(1, "set-override 02:00.0 vfio-pci --force");
	GPUSLICE(1, "set-override 02:00.1 vfio-pci");
	GPUSLICE(1, "set-override 03:00.0 vfio-pci --force");
	IS(before, host_state());
}

TEST_F(driverctl, twins_strangers_and_absent_devices)
{
	SH("rmmod amdgpu gpuslice");
	put("/run/modprobe.d/test.conf", "blacklist amdgpu\n");
	sim_add(1, "navi10");
	sim_add(2, "navi10");
	GPUSLICE(0, "set-override 01:00.0 vfio-pci");
	IS("-", driver("02:00.0"));
	GPUSLICE(0, "unset-override 01:00.0");
	EXPECT_FALSE(exists(OVERRIDES "01:00.0"));

	GPUSLICE(0, "set-override 01:00.0 vfio-pci");
	sim_remove(1);
	sim_add(1, "usb");
	GPUSLICE(1, "load-override 01:00.0");
	GPUSLICE(3, "udev --override pci-0000:01:00.0");
	IS("xhci_hcd", driver("01:00.0"));
	sim_remove(1);
	GPUSLICE(0, "unset-override 01:00.0");
	EXPECT_FALSE(exists(OVERRIDES "01:00.0") || exists(SAVED "01:00.0.json"));
}

TEST_F(driverctl, a_device_has_one_saved_binding)
{
	sim_add(1, "navi10");
	sim_add(3, "alderlake");
	GPUSLICE(0, "bind 01:00.0");
	GPUSLICE(0, "set-override 01:00.1 pci-stub");
	LACKS(cat(SAVED "01:00.0.json"), "0000:01:00.1");
	GPUSLICE(0, "bind 01:00.0");
	EXPECT_FALSE(exists(OVERRIDES "01:00.1") || exists(SAVED "01:00.1.json"));

	GPUSLICE(0, "vf set 03:00.0 1 --vfio");
	GPUSLICE(0, "set-override 03:00.1 pci-stub");
	LACKS(cat(SAVED "03:00.0.json"), "vfio-pci");
	GPUSLICE(0, "vf set 03:00.0 2 --vfio");
	EXPECT_FALSE(exists(OVERRIDES "03:00.1"));
}

TEST_F(driverctl, saving_warns_of_the_real_rule)
{
	sim_add(1, "navi10");
	SH("mkdir -p /run/udev/rules.d; cp /opt/driverctl/usr/lib/udev/rules.d/05* /run/udev/rules.d");
	GPUSLICE(0, "bind 01:00.0");
	HAS(err, "05-driverctl.rules is active");
	SH("ln -sf /dev/null /run/udev/rules.d/05-driverctl.rules");
	GPUSLICE(0, "set-override 01:00.0 none");
	LACKS(err, "05-driverctl.rules");
}

TEST_F(driverctl, a_network_card)
{
	const char *name;
	pid_t dpdk;

	SH("modprobe e1000");
	name = strrchr(find(DEVICES NIC "/net/*"), '/') + 1;
	SH("ip link add vmbr0 up type bridge; ip link set %s up master vmbr0; "
	   "ip address add 192.0.2.1/24 dev vmbr0",
	   name);
	GPUSLICE(1, "set-override " NIC " uio_pci_generic");
	HAS(err, "carries routes of vmbr0");
	put(OVERRIDES NIC, "uio_pci_generic\n");
	GPUSLICE(1, "load-override " NIC);
	GPUSLICE(0, "udev --override pci-0000:" NIC);
	IS("uio_pci_generic", driver(NIC));

	dpdk = hold(node(NIC, "uio/uio*"), HOLD_OPEN);
	GPUSLICE(1, "--force unset-override " NIC);
	HAS(err, strf("pid %d", dpdk));
	release(dpdk);
	GPUSLICE(0, "unset-override " NIC);

	SH("ip link del vmbr0; ip link set %s up", name);
	GPUSLICE(0, "set-override " NIC " none");
	GPUSLICE(0, "unset-override " NIC);
	SH("ip link set %s up; ip address add 192.0.2.1/24 dev %s", name, name);
	GPUSLICE(1, "set-override " NIC " none");
	GPUSLICE(0, "--force set-override " NIC " none");
	GPUSLICE(0, "unset-override " NIC);
}

TEST_F_TIMEOUT(driverctl, another_bus_and_a_name_with_a_dash, 60)
{
	const char *name = strrchr(find("/sys/bus/platform/devices/alarmtimer*"), '/') + 1;
	const char *link = strf("/sys/bus/platform/devices/%s/driver", name), *theirs;

	GPUSLICE(0, "-b platform set-override %s none", name);
	EXPECT_FALSE(exists("%s", link));
	EXITS(0, run(THEIRS " -b platform list-devices"));
	theirs = out;
	GPUSLICE(0, "-b platform list-devices");
	IS(theirs, out);
	GPUSLICE(0, "--nosave unset-override platform/%s", name);
	EXPECT_TRUE(exists("%s", link));
	GPUSLICE(0, "udev --override platform-%s", name);
	EXPECT_FALSE(exists("%s", link));
	GPUSLICE(0, "unset-override platform/%s", name);

	name = strrchr(find("/sys/bus/platform/devices/*-*"), '/') + 1;
	put(strf("/etc/driverctl.d/platform-%s", name), "none\n");
	GPUSLICE(0, "udev --override platform-%s", name);
	IS("none", cat("/sys/bus/platform/devices/%s/driver_override", name));
	GPUSLICE(0, "unset-override platform/%s", name);
}

TEST_HARNESS_MAIN
