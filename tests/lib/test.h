/* SPDX-License-Identifier: GPL-2.0 */
/* Assertions that show what a program printed */
#ifndef TEST_H
#define TEST_H

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/run.h"

/* A debug kernel takes longer over everything. */
static inline unsigned int slowness(void)
{
	const char *factor = getenv("TEST_SLOWNESS");

	return factor ? strtoul(factor, NULL, 10) : 1;
}

#define alarm(seconds) alarm((seconds)*slowness())

/* After ours, since it defines ARRAY_SIZE only where that is missing */
#include "kselftest_harness.h"

#define STATELESS_FIXTURE(name, setup, teardown) \
	FIXTURE(name)                            \
	{                                        \
		char unused;                     \
	};                                       \
	FIXTURE_SETUP(name)                      \
	{                                        \
		setup;                           \
	}                                        \
	FIXTURE_TEARDOWN(name)                   \
	{                                        \
		teardown;                        \
	}

#define EXITS(status, call)                                                           \
	do {                                                                          \
		ASSERT_EQ(status, call) TH_LOG("stdout:\n%s\nstderr:\n%s", out, err); \
	} while (0)

#define GPUSLICE(status, ...) EXITS(status, run("gpuslice " __VA_ARGS__))
#define SH(...) EXITS(0, sh(__VA_ARGS__))
#define IS(expected, seen) EXPECT_STREQ(expected, seen)

#define CONTAINS(expected, text, part)                                                        \
	do {                                                                                  \
		EXPECT_EQ(expected, !!strstr(text, part)) TH_LOG("'%s' in:\n%s", part, text); \
	} while (0)

#define HAS(text, part) CONTAINS(1, text, part)
#define LACKS(text, part) CONTAINS(0, text, part)

#define EVENTUALLY(condition)                                                              \
	do {                                                                               \
		for (unsigned int tries = 600 * slowness(); !(condition); usleep(50000)) { \
			ASSERT_NE(0, --tries) TH_LOG("%s", #condition);                    \
		}                                                                          \
	} while (0)

#endif
