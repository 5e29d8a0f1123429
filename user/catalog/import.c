// SPDX-License-Identifier: GPL-2.0
/* Models from records that others wrote, with keys and values as they spell them */

#include <stdlib.h>

#include "catalog/catalog.h"

#define MAX_RECORDS 256

/* In lower case and without punctuation, as a field's own key is compared too */
static const char *const spellings[][2] = {
	{ "id", "sku" },
	{ "name", "model" },
	{ "pci_ids", "pciid pci" },
	{ "memory_gb", "vramgb" },
	{ "reported_mib", "smireportedmib" },
	{ "memory_type", "vramtype memtype" },
	{ "bus_bits", "memorybusbit" },
	{ "bandwidth_gbs", "memorybandwidthgbs" },
	{ "tdp_w", "tdpwatts" },
	{ "architecture", "arch codename" },
	{ "compute_target", "smarch gfxtarget" },
	{ "cores", "cudacores cucount streamprocessors computeunits" },
	{ "sms", "smcount" },
	{ "launch", "releasedate" },
};

/* @rank is lower for the spelling that wins, where a record has several. */
static const struct field *field_of(const char *key, size_t *rank)
{
	const char *slug = str_slug(key, "");
	const struct field *field;
	struct strings others;
	size_t i;

	for (field = section_fields(SECTION_MODELS); field; field = field_next(field)) {
		others = str_split(str_slug(field->key, ""), " ");
		for (i = 0; i < ARRAY_SIZE(spellings); i++)
			if (streq(spellings[i][0], field->key))
				strings_append(&others, str_split(spellings[i][1], " "));
		for (*rank = 0; *rank < others.n; ++*rank)
			if (streq(others.v[*rank], slug))
				return field;
	}
	return NULL;
}

static const char *without_0x(const char *text)
{
	return str_or(str_after(text, "0x"), text);
}

static json_t *pci_ids(const struct strings *texts)
{
	json_t *list = json_array();
	struct strings halves;
	const char **text;

	vec_each(text, texts) {
		halves = str_split(str_lower(*text), ":");
		json_array_append_new(list, halves.n == 2 ?
						    json_sprintf("%s:%s", without_0x(halves.v[0]),
								 without_0x(halves.v[1])) :
						    json_string(*text));
	}
	return list;
}

static json_t *from_text(const struct field *field, const char *text)
{
	struct strings list = str_split(text, ",");
	char *end;
	double number = strtod(text, &end);

	if (field->type == FIELD_PCI_IDS)
		return pci_ids(&list);
	if (field->type == FIELD_TEXTS)
		return json_strings(streq(field->key, "notes") ? &(struct strings){ &text, 1 } :
								 &list);
	if (field->type == FIELD_FLAG && (name_eq(text, "true") || name_eq(text, "yes")))
		return json_true();
	if (field->type == FIELD_FLAG && (name_eq(text, "false") || name_eq(text, "no")))
		return json_false();
	if ((field->type == FIELD_COUNT || field->type == FIELD_NUMBER) && *text && !*end)
		return json_real(number);
	return json_string(field->type == FIELD_ID ? str_lower(text) : text);
}

static const char *set(json_t *model, const struct field *field, const json_t *value)
{
	json_auto_t *json = NULL;
	const char *problem;
	double number;

	if (json_is_object(value))
		value = json_object_get(value, field->type == FIELD_FLAG ? "supported" : "full") ?:
				value;
	if (json_is_string(value))
		json = from_text(field, str_trim(str_dup(json_string_value(value))));
	else if (json_is_integer(value) && (field->type == FIELD_TEXT || field->type == FIELD_ID))
		json = json_sprintf("%lld", json_integer_value(value));
	else
		json = json_deep_copy(value);

	number = json_real_value(json);
	if (json_is_real(json) && number >= 0 && number <= INT32_MAX && number == (int)number) {
		json_decref(json);
		json = json_integer((int)number);
	}
	problem = schema_check_value(field, json);
	if (!problem)
		json_object_set(model, field->key, json);
	return problem;
}

/* The three keys whose values are no field's as they stand */
static json_t *joined(const json_t *record)
{
	const char *vendor = json_member(record, "pcivendor"),
		   *device = json_member(record, "pcidevice");
	const json_t *mib = json_object_get(record, "vrammib");
	json_t *copy = json_deep_copy(record);

	if (vendor && device) {
		json_object_set_new(copy, "pci", json_sprintf("%s:%s", vendor, device));
		json_object_del(copy, "pcivendor");
		json_object_del(copy, "pcidevice");
	}
	if (json_is_number(mib)) {
		json_object_set_new(copy, "vramgb", json_real(json_number_value(mib) / 1024));
		json_object_del(copy, "vrammib");
	}
	return copy;
}

static const char *import_record(json_t *model, const json_t *json, struct strings *ignored)
{
	json_auto_t *record = joined(json), *ranks = json_object();
	const char *key, *problem, *name;
	const struct field *field;
	json_t *value;
	size_t rank;

	if (!json_is_object(record))
		return "it must be an object";
	json_object_foreach(record, key, value) {
		name = str_printable(str_dup(key));
		field = field_of(key, &rank);
		if (!field && ignored->n < MAX_RECORDS)
			strings_add(ignored, name);
		if (!field || json_is_null(value) || streq(json_string_value(value), "") ||
		    json_count(ranks, field->key, INT32_MAX) < (int)rank)
			continue;
		if (json_count(ranks, field->key, -1) == (int)rank)
			return strf("'%s' gives %s a second time", name, field->key);
		problem = set(model, field, value);
		if (problem)
			return strf("'%s'%s", name, problem);
		json_object_set_new(ranks, field->key, json_integer((json_int_t)rank));
	}

	name = json_member(model, "name");
	if (json_object_get(model, "id"))
		return NULL;
	if (!name || import_setting(model, strf("id=%s", str_slug(name, "-"))))
		return "'id' is missing";
	return NULL;
}

/* A list, a list under some key, or one record */
static const json_t *records_in(const json_t *json)
{
	const char *key;
	json_t *value;
	size_t rank;

	json_object_foreach((json_t *)json, key, value)
		if (field_of(key, &rank) && json_is_string(value))
			return NULL;
	json_object_foreach((json_t *)json, key, value)
		if (json_is_object(json_array_get(value, 0)))
			return value;
	return json_is_array(json) ? json : NULL;
}

const char *import_records(json_t *models, const json_t *json, struct strings *ignored)
{
	const json_t *list = records_in(json);
	size_t count = list ? json_array_size(list) : 1, i;
	struct strings ids = {};
	const char *problem;
	json_t *model;

	if (!count || count > MAX_RECORDS)
		return strf("it must hold 1 to %d records", MAX_RECORDS);
	for (i = 0; i < count; i++) {
		model = json_object();
		json_array_append_new(models, model);
		problem = import_record(model, list ? json_array_get(list, i) : json, ignored);
		if (!problem && strings_has(&ids, json_member(model, "id")))
			problem =
				strf("'id' is %s, as an earlier one is", json_member(model, "id"));
		if (problem)
			return strf("record %zu: %s", i + 1, problem);
		vec_push(&ids, json_member(model, "id"));
	}
	return NULL;
}

const char *import_setting(json_t *model, const char *setting)
{
	const char *value = strchr(setting, '='), *problem;
	const char *key = str_printable(str_ndup(setting, strcspn(setting, "=")));
	json_auto_t *text = value ? json_string(value + 1) : NULL;
	const struct field *field;
	size_t rank;

	field = field_of(key, &rank);
	if (!text)
		return strf("'%s' must be like memory_gb=48, in UTF-8", key);
	if (!field)
		return strf("'%s' is no field of a model; 'man gpuslice-catalog' lists them", key);
	if (!value[1] && !field->required) {
		json_object_del(model, field->key);
		return NULL;
	}
	problem = set(model, field, text);
	return problem ? strf("'%s'%s", key, problem) : NULL;
}
