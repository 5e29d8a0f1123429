// SPDX-License-Identifier: GPL-2.0
/* For the debug kernel: everything at once, then each allocation failing, then the leaks */

#include <glob.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <time.h>

#include "lib/lease.h"
#include "lib/test.h"

#define STRESS_SECONDS 300
#define FAILSLAB "/sys/kernel/debug/failslab/"
/* x86-64's */
#define MODULES_VADDR 0xffffffffa0000000
#define MODULES_END 0xffffffffff000000

GUEST_FIXTURE(stress)

/* Linux itself deadlocks if a PF's removal races a write to its sriov_numvfs. */
static int lock_pf(void)
{
	int fd = open("/tmp/pf", O_CREAT | O_RDONLY | O_CLOEXEC, 0600);

	flock(fd, LOCK_EX);
	return fd;
}

/* Each says whether its work got done, which the others often prevent. */
static bool hotplug(int n)
{
	int slot = 1 + n % 3, lock = slot == 2 ? lock_pf() : -1;

	sim_remove(slot);
	sim_add(slot, slot == 1 ? "navi10" : slot == 2 ? "alderlake" : "navi48");
	close(lock);
	sleep(1);
	return true;
}

static bool change_vfs(int n)
{
	int lock = lock_pf(),
	    status = run("gpuslice vf set 02:00.0 %d %s", n % 8, n % 2 ? "--vfio" : "");

	close(lock);
	usleep(100000);
	return !status;
}

static bool bind(int n)
{
	return !run("gpuslice %s 0%d:00.0 --force", n % 2 ? "unbind" : "bind", n % 4 < 2 ? 1 : 3);
}

static bool lease(int n)
{
	int fd = lease_fd(), refused = LEASE(fd, "0000:03:00.0", .memory = GIB) &
				       LEASE(fd, "0000:04:00.0", GPUSLICE_LEASE_WHOLE);

	usleep(n % 7 * 5000);
	close(fd);
	usleep(n % 5 * 20000);
	return !refused;
}

static bool slice(int n)
{
	return !run(n % 2 ? "gpuslice slice list" :
			    "gpuslice slice apply 05:00.0 1g.10gb:%d --nosave",
		    1 + n % 7);
}

static bool read_files(int n)
{
	glob_t found;
	size_t i;

	usleep(50000);
	if (glob("/sys/{class/gpuslice/*/{state,reset/*,slices/*},kernel/debug/gpuslice/*/*}",
		 GLOB_BRACE, NULL, &found))
		return false;
	for (i = 0; i < found.gl_pathc; i++)
		cat("%s", found.gl_pathv[i]);
	globfree(&found);
	return true;
}

static bool reload(int n)
{
	bool gone = !syscall(SYS_delete_module, "gpuslice", O_NONBLOCK);

	if (gone)
		run("modprobe gpuslice");
	usleep(gone ? 10000000 : 50000);
	return gone;
}

TEST_F_TIMEOUT(stress, all_at_once, STRESS_SECONDS + 200)
{
	bool (*const works[])(int n) = { hotplug, change_vfs, bind,	  lease,
					 lease,	  slice,      read_files, reload };
	int *done = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0), n;
	time_t end = time(NULL) + STRESS_SECONDS;
	pid_t pids[ARRAY_SIZE(works)];
	size_t i;

	sim_add(4, "rtx5090");
	sim_add(5, "h100");
	for (i = 0; i < ARRAY_SIZE(works); i++) {
		pids[i] = fork();
		for (n = 0; !pids[i] && time(NULL) < end; n++)
			done[i] += works[i](n);
		if (!pids[i])
			_exit(0);
	}
	for (i = 0; i < ARRAY_SIZE(works); i++) {
		EXPECT_EQ(0, finish(pids[i]));
		TH_LOG("work %zu was done %d times", i, done[i]);
		EXPECT_LT(2, done[i]);
	}
	IS("0", SLICES("04:00.0", "leases"));
	IS(cat(DEVICES "02:00.0/sriov_numvfs"), SLICES("02:00.0", "vfs_enabled"));
	SH("rmmod gpuslice");
}

static void fail_only_under(unsigned long start, unsigned long end)
{
	put(FAILSLAB "verbose", "0");
	put(FAILSLAB "ignore-gfp-wait", "N");
	put(FAILSLAB "require-start", strf("%#lx", start));
	put(FAILSLAB "require-end", strf("%#lx", end));
}

static void fail_only_under_gpuslice(void)
{
	unsigned long start = strtoul(cat("/sys/module/gpuslice/sections/.text"), NULL, 16);

	fail_only_under(start, start + strtoul(cat("/sys/module/gpuslice/coresize"), NULL, 10));
}

/* Runs @work until it has fewer allocations than the one that is to fail. */
static void fail_each(struct __test_metadata *_metadata, const char *name, void (*before)(void),
		      void (*work)(void))
{
	int n = 0;
	pid_t pid;

	do {
		if (before)
			before();
		put(FAILSLAB "times", "1");
		pid = fork();
		if (!pid) {
			put("/proc/self/fail-nth", strf("%d", n + 1));
			work();
			_exit(0);
		}
		ASSERT_GT(128, finish(pid));
	} while (streq(cat(FAILSLAB "times"), "0") && ++n);
	TH_LOG("%s: %d allocations failed in turn", name, n);
	EXPECT_LT(0, n);
}

static const char *command;
static void *image;
static size_t image_size;

static void become_command(void)
{
	dup2(open("/dev/null", O_WRONLY), 1);
	dup2(1, 2);
	execlp("sh", "sh", "-c", strf("exec %s", command), NULL);
}

static void unload(void)
{
	syscall(SYS_delete_module, "gpuslice", O_NONBLOCK);
}

static void load(void)
{
	syscall(SYS_init_module, image, image_size, "");
}

static void unplug(void)
{
	sim_remove(2);
}

static void plug(void)
{
	sim_add(2, "navi10");
}

static void drop_vfs(void)
{
	pci_put("01:00.0", "sriov_numvfs", "0");
}

static void make_vfs(void)
{
	pci_put("01:00.0", "sriov_numvfs", "2");
}

TEST_F_TIMEOUT(stress, each_allocation_fails_in_turn, 1500)
{
	struct strings commands = str_split(
		"gpuslice udev --pins|gpuslice udev --ledger|gpuslice run --gpu 03:00.0 true|"
		"gpuslice slice list|gpuslice reset run 02:00.0 --force|"
		"cat /sys/kernel/debug/gpuslice/0000:03:00.0/slices",
		"|");
	const char **each;
	struct utsname host;
	int fd;

	uname(&host);
	fd = open(strf("/lib/modules/%s/extra/gpuslice.ko", host.release), O_RDONLY);
	image_size = lseek(fd, 0, SEEK_END);
	image = mmap(NULL, image_size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
	sim_add(1, "alderlake");
	make_vfs();
	fail_only_under(MODULES_VADDR, MODULES_END);
	fail_each(_metadata, "loading", unload, load);
	IS("2", SLICES("01:00.0", "vfs_enabled"));

	plug();
	sim_add(3, "h100");
	GPUSLICE(0, "bind 02:00.0");
	GPUSLICE(0, "slice add 03:00.0 1g.10gb:2");
	fail_only_under_gpuslice();
	fail_each(_metadata, "hotplug", unplug, plug);
	IS("vfio", cat(BOOKS "02:00.0/state"));
	fail_each(_metadata, "making VFs", drop_vfs, make_vfs);
	IS("2", SLICES("01:00.0", "vfs_enabled"));
	vec_each(each, &commands) {
		command = *each;
		fail_each(_metadata, command, NULL, become_command);
	}
	IS("2 0", strf("%s %s", SLICES("03:00.0", "count"), SLICES("03:00.0", "leases")));
	SH("rmmod gpuslice");
}

TEST_HARNESS_MAIN
