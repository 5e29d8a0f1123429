/* SPDX-License-Identifier: GPL-2.0 */
#ifndef FORMAT_YAML_H
#define FORMAT_YAML_H

#include "format/json.h"

/* One document, with every scalar as a string. Returns what is wrong, or NULL. */
const char *yaml_to_json(const char *text, json_t **json);

#endif
