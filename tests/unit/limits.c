// SPDX-License-Identifier: GPL-2.0
/* Each stated limit gives a quick refusal, under a cap on memory and CPU time */

#include "lib/test.h"
#include "lib/tree.h"

#ifdef __has_feature
#define SANITIZED __has_feature(address_sanitizer)
#endif

/* ASan reserves terabytes, so it has a cap of its own. */
#if SANITIZED
#define CAPS "ulimit -t 20; export ASAN_OPTIONS=hard_rss_limit_mb=1024; "
#else
#define CAPS "ulimit -t 5; ulimit -v 131072; "
#endif

#define CONFIG "printf 'version: v1\\nmig-configs:\\n  a:\\n'; "

TREE_FIXTURE(limits)

TEST_F(limits, each_is_refused_and_named)
{
	/* What goes to stdin, the command, and part of its message */
	const char *const cases[][3] = {
		{ "yes", "slice apply -", "larger than 1 MiB" },
		{ "yes", "catalog add -", "larger than 1 MiB" },
		{ "yes", "--catalog - list", "larger than 1 MiB" },
		{ "yes", "hook libvirt vm prepare begin -", "larger than 1 MiB" },
		{ ":", "rom check /dev/zero", "" },
		{ "yes [ | head -c 900000", "catalog add -", "depth" },
		{ "yes [ | head -c 900000", "slice apply -", "depth" },
		{ "printf 'a: '; yes [ | head -c 900000", "slice apply -", "deep" },
		{ "yes '<a>' | head -c 900000", "hook libvirt vm prepare begin -", "XML" },
		{ "echo 'a0: &a0 [x, x]'; for i in $(seq 60); do echo \"a$i: &a$i [*a$((i-1)), *a$((i-1))]\"; done",
		  "slice apply -", "-: " },
		{ CONFIG "yes '  - {devices: all, mig-enabled: false}' | head -257",
		  "slice apply -", "1 to 256 entries" },
		{ "echo [; seq -f '{\"id\": \"m%g\"},' 256; echo '{}]'", "catalog add -",
		  "1 to 256 records" },
		{ "echo [; yes '{},' | head -250000; echo '{}]'", "catalog add -",
		  "1 to 256 records" },
		{ ":", "plan --model h100 1g.10gb:2147483647", "at most 4096 slices" },
		{ ":", "plan --model h100 --gpus 65 1g.10gb", "1 to 64" },
		{ ":",
		  "plan --model a40 $(for q in 1 2 3 4 6 8 12 16 24 48; do echo A40-${q}Q A40-${q}A; done)",
		  "at most 12 profiles" },
		{ ":", "encode --model rtx5090 hevc 1x1@1:1024 1x1@1", "at most 1024 streams" },
		{ ":", "run --gpus 65 true", "1 to 64" },
	};
	size_t i;

	for (i = 0; i < ARRAY_SIZE(cases); i++) {
		EXITS(2, sh("{ %s; } | { " CAPS "gpuslice --root %s %s; }", cases[i][0], tree,
			    cases[i][1]));
		HAS(err, cases[i][2]);
	}
}

TEST_F(limits, a_saved_file_has_them_too)
{
	const char *const cases[][3] = {
		{ "vfs", "1025", "{}" },
		{ "bindings", "257", "{}" },
		{ "slices", "257", "{\"profile\": \"a\"}" },
	};
	size_t i;

	tree_put("/etc/gpuslice/0000:01:00.0.json", "");
	for (i = 0; i < ARRAY_SIZE(cases); i++) {
		EXITS(2,
		      sh("jq '.%s = [range(%s) | %s]' tests/unit/saved-v2/*:01:* >%s/etc/gpuslice/0000:01:00.0.json; " CAPS
			 "gpuslice --root %s udev",
			 cases[i][0], cases[i][1], cases[i][2], tree, tree));
		HAS(err, "at most");
	}
}

TEST(the_largest_plans_are_answered)
{
	EXITS(0, sh(CAPS "gpuslice plan --model a40 --gpus 64 A40-1Q:2048 --json >/dev/null"));
	EXITS(0, sh(CAPS "gpuslice plan --model h100 --gpus 64 1g.10gb:128 2g.20gb:64 3g.40gb:64"));
	EXITS(3, sh(CAPS "gpuslice plan --model h100 --gpus 64 1g.10gb:4096"));
}

TEST_HARNESS_MAIN
