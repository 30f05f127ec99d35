package main

import (
	"fmt"
	"path/filepath"
	"strconv"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

type crd = apiextensionsv1.CustomResourceDefinition

// crds compares each served version of each CRD: its names, its columns and its schema.
func crds(release, today *tree) ([]string, error) {
	breaks, err := compareInventories(release, today, crdInventory)
	if err != nil {
		return nil, err
	}
	was, is, err := readBoth(release, today, crdSchemas)
	for name, old := range was {
		if current, served := is[name]; served {
			breaks = append(breaks, compareSchemas(name+" ", old, current)...)
		}
	}
	return breaks, err
}

func readCRDs(t *tree) ([]crd, error) {
	files, err := filepath.Glob(filepath.Join(t.dir, "config", "crd", "*_*.yaml"))
	if err != nil {
		return nil, err
	}
	all := make([]crd, len(files))
	for i, file := range files {
		if all[i], err = readYAML[crd](file); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func versionName(c crd, version string) string {
	return fmt.Sprintf("CRD %s %s", c.Spec.Names.Kind, version)
}

func crdInventory(t *tree) (inventory, error) {
	all, err := readCRDs(t)
	found := inventory{}
	for _, c := range all {
		names := c.Spec.Names
		kind := "CRD " + names.Kind
		found[kind] = item{Traits: traits{"group": c.Spec.Group, "plural": names.Plural, "singular": names.Singular, "scope": string(c.Spec.Scope)}}
		for _, name := range names.ShortNames {
			found[kind+" short name "+name] = item{Parent: kind}
		}
		for _, name := range names.Categories {
			found[kind+" category "+name] = item{Parent: kind}
		}
		for _, v := range c.Spec.Versions {
			if !v.Served {
				continue
			}
			version := versionName(c, v.Name)
			found[version] = item{kind, traits{"status subresource": strconv.FormatBool(v.Subresources != nil && v.Subresources.Status != nil)}}
			for _, column := range v.AdditionalPrinterColumns {
				found[version+" column "+column.Name] = item{version, traits{"type": column.Type, "path": column.JSONPath}}
			}
			for _, field := range v.SelectableFields {
				found[version+" field selector "+field.JSONPath] = item{Parent: version}
			}
		}
	}
	return found, err
}

func crdSchemas(t *tree) (map[string]schema, error) {
	all, err := readCRDs(t)
	schemas := map[string]schema{}
	for _, c := range all {
		for _, v := range c.Spec.Versions {
			if v.Served {
				schemas[versionName(c, v.Name)] = *v.Schema.OpenAPIV3Schema
			}
		}
	}
	return schemas, err
}
