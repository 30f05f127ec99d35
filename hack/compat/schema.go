package main

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// schema is a CRD's, or the chart's.
type schema = apiextensionsv1.JSONSchemaProps

// compareSchemas returns the ways in which today's schema refuses, drops or reads
// differently a value that the release's accepted. Each line starts with prefix.
func compareSchemas(prefix string, release, today schema) (breaks []string) {
	var walk func(path string, was, is *schema)
	walk = func(path string, was, is *schema) {
		if was == nil {
			return
		}
		if is == nil {
			breaks = append(breaks, prefix+path+": removed")
			return
		}
		was, is = resolve(was, release), resolve(is, today)
		for _, change := range slices.Concat(changedMeaning(was, is), tightenedBounds(was, is), newDemands(was, is)) {
			breaks = append(breaks, prefix+cmp.Or(path, ".")+": "+change)
		}
		for name := range was.Properties {
			walk(path+"."+name, property(was, name), property(is, name))
		}
		walk(path+"[]", listItems(was), listItems(is))
		walk(path+".*", mapValues(was), mapValues(is))
	}
	walk("", &release, &today)
	return breaks
}

func changedMeaning(was, is *schema) (changes []string) {
	meaning := func(s *schema) traits {
		return traits{
			"type": s.Type, "format": s.Format, "default": asJSON(s.Default), "choice of types": asJSON(s.AnyOf),
			"list type": asJSON(s.XListType), "list keys": asJSON(s.XListMapKeys), "map type": asJSON(s.XMapType),
		}
	}
	current := meaning(is)
	for trait, old := range meaning(was) {
		if current[trait] != old {
			changes = append(changes, changed(trait, old, current[trait]))
		}
	}
	return changes
}

func tightenedBounds(was, is *schema) []string {
	return slices.Concat(
		tightened("minimum", was.Minimum, is.Minimum, raised), tightened("maximum", was.Maximum, is.Maximum, lowered),
		tightened("minLength", was.MinLength, is.MinLength, raised), tightened("maxLength", was.MaxLength, is.MaxLength, lowered),
		tightened("minItems", was.MinItems, is.MinItems, raised), tightened("maxItems", was.MaxItems, is.MaxItems, lowered),
		tightened("minProperties", was.MinProperties, is.MinProperties, raised), tightened("maxProperties", was.MaxProperties, is.MaxProperties, lowered),
	)
}

// The directions in which a bound can move, as cmp.Compare gives them.
const lowered, raised = -1, 1

func tightened[N int64 | float64](bound string, was, is *N, tighter int) []string {
	if is != nil && (was == nil || cmp.Compare(*is, *was) == tighter) {
		return []string{changed(bound, asJSON(was), asJSON(is))}
	}
	return nil
}

func newDemands(was, is *schema) (changes []string) {
	for _, demand := range without(demands(is), demands(was)) {
		changes = append(changes, "now "+demand)
	}
	for _, name := range without(is.Required, was.Required) {
		// A default is filled in before the object is validated.
		if is.Properties[name].Default == nil {
			changes = append(changes, "now requires "+name)
		}
	}
	if len(is.Enum) > 0 {
		if len(was.Enum) == 0 {
			changes = append(changes, "now allows only "+asJSON(is.Enum))
		}
		for _, value := range without(enum(was), enum(is)) {
			changes = append(changes, "no longer allows "+value)
		}
	}
	for _, rule := range without(rules(is), rules(was)) {
		if !namesNewField(rule, was, is) {
			changes = append(changes, "now has the rule "+rule)
		}
	}
	return changes
}

// demands lists the constraints that have no order, so that any new one counts as tighter.
func demands(s *schema) (all []string) {
	for demand, made := range map[string]bool{
		"must match " + s.Pattern:                       s.Pattern != "",
		"must be a multiple of " + asJSON(s.MultipleOf): s.MultipleOf != nil,
		"must fit one of " + asJSON(s.OneOf):            s.OneOf != nil,
		"must not fit " + asJSON(s.Not):                 s.Not != nil,
		"excludes its minimum":                          s.ExclusiveMinimum,
		"excludes its maximum":                          s.ExclusiveMaximum,
		"refuses repeated items":                        s.UniqueItems,
		"refuses null":                                  !s.Nullable,
		"refuses unknown keys":                          s.AdditionalProperties != nil && !s.AdditionalProperties.Allows,
		"drops unknown keys":                            s.XPreserveUnknownFields == nil || !*s.XPreserveUnknownFields,
	} {
		if made {
			all = append(all, demand)
		}
	}
	for _, part := range s.AllOf {
		all = append(all, "must fit "+asJSON(part))
	}
	return all
}

var selectedField = regexp.MustCompile(`\bself((?:\.\??\w+)+)`)

// namesNewField says whether a CEL rule is about a field that the release lacks, as is one that makes a new field immutable.
func namesNewField(rule string, was, is *schema) bool {
	for _, selection := range selectedField.FindAllStringSubmatch(rule, -1) {
		old, current := was, is
		for name := range strings.SplitSeq(strings.ReplaceAll(selection[1][1:], "?", ""), ".") {
			if old, current = property(old, name), property(current, name); current == nil {
				break
			}
			if old == nil {
				return true
			}
		}
	}
	return false
}

func rules(s *schema) (all []string) {
	for _, validation := range s.XValidations {
		all = append(all, strings.Join(strings.Fields(validation.Rule), " "))
	}
	return all
}

func enum(s *schema) (values []string) {
	for _, value := range s.Enum {
		values = append(values, string(value.Raw))
	}
	return values
}

// resolve follows a $ref to one of root's definitions.
func resolve(s *schema, root schema) *schema {
	if s.Ref == nil {
		return s
	}
	return new(root.Definitions[strings.TrimPrefix(*s.Ref, "#/definitions/")])
}

func property(s *schema, name string) *schema {
	if child, ok := s.Properties[name]; ok {
		return &child
	}
	return nil
}

func listItems(s *schema) *schema {
	if s.Items == nil {
		return nil
	}
	return s.Items.Schema
}

func mapValues(s *schema) *schema {
	if s.AdditionalProperties == nil {
		return nil
	}
	return s.AdditionalProperties.Schema
}

// asJSON returns nothing for nil.
func asJSON[T any](value T) string {
	text, _ := json.Marshal(value) // It was read from JSON.
	if string(text) == "null" {
		return ""
	}
	return string(text)
}
