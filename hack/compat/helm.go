package main

import (
	"encoding/json"
	"path/filepath"
)

// helmValues compares what the chart accepts, and its defaults.
func helmValues(release, today *tree) ([]string, error) {
	was, is, err := readBoth(release, today, func(t *tree) (schema, error) {
		return readYAML[schema](filepath.Join(t.dir, "config", "helm", "values.schema.json"))
	})
	if err != nil {
		return nil, err
	}
	breaks, err := compareInventories(release, today, func(t *tree) (inventory, error) {
		values, err := readYAML[json.RawMessage](filepath.Join(t.dir, "config", "helm", "values.yaml"))
		defaults := inventory{}
		addDefaults(defaults, "", "Helm default ", values)
		return defaults, err
	})
	return append(breaks, compareSchemas("Helm value ", was, is)...), err
}

func addDefaults(defaults inventory, parent, name string, value json.RawMessage) {
	var children map[string]json.RawMessage
	if json.Unmarshal(value, &children) != nil {
		defaults[name] = item{parent, traits{"value": string(value)}}
		return
	}
	defaults[name] = item{Parent: parent}
	for key, child := range children {
		addDefaults(defaults, name, name+"."+key, child)
	}
}
