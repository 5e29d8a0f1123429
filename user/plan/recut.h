/* SPDX-License-Identifier: GPL-2.0 */
/* A change to one GPU's slices, and its steps */
#ifndef PLAN_RECUT_H
#define PLAN_RECUT_H

#include "plan/fit.h"
#include "plan/gpu.h"
#include "plan/guard.h"
#include "plan/saved.h"

struct recut {
	struct gpu *gpu;
	enum mig_mode mode; /* afterwards */
	bool drop_vfs;
	/* These two are indexed by whether the slices are MIG's. */
	struct board board[2];
	bool touched[2];
};

VEC(recuts, struct recut *);

struct recut *recut_of(const struct recuts *recuts, const struct gpu *gpu);
/* @wanted, and those of @have that are none of them, which stay unsaved if they were */
struct slices recut_keeping(const struct board *board, const struct slices *wanted);
/* Gives each new vGPU its VF; returns what is wrong, or NULL. */
const char *recut_seat(struct recut *recut);
void recut_guard(struct refusals *list, const struct recut *recut, bool may_reset);
void recut_steps(struct steps *steps, const struct recut *recut);
/* What in @record brings @slice back, or NULL */
const struct slice *recut_saved(const struct record *record, const struct gpu *gpu,
				const struct slice *slice);
void recut_save(struct record *record, const struct recut *recut);

#endif
