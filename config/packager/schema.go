package main

import (
	"encoding/json"
	"path/filepath"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

type schema = apiextensionsv1.JSONSchemaProps

func writeValuesSchema(config string) error {
	values, err := readYAML[schema](filepath.Join(config, "helm", "values.schema.yaml"))
	if err != nil {
		return err
	}
	if values.Properties["settings"], err = specOf(config, "nodeobservabilities"); err != nil {
		return err
	}
	if values.Properties["trigger"].Properties["spec"], err = specOf(config, "nodeobservabilitytriggers"); err != nil {
		return err
	}
	text, err := json.MarshalIndent(strict(*values), "", "  ")
	if err != nil {
		return err
	}
	return writeFile(filepath.Join(config, "helm", "values.schema.json"), append(text, '\n'))
}

func specOf(config, plural string) (schema, error) {
	crd, err := readYAML[apiextensionsv1.CustomResourceDefinition](filepath.Join(config, "crd", v1alpha2.Group+"_"+plural+".yaml"))
	if err != nil {
		return schema{}, err
	}
	return crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"], nil
}

// strict refuses unknown properties, which an API server would drop. It removes what
// only an API server understands, and that server still checks.
func strict(s schema) schema {
	s.XValidations, s.XListType, s.XListMapKeys, s.XMapType, s.XIntOrString = nil, nil, nil, nil, false
	s.Default, s.Format = nil, ""
	if len(s.Properties) > 0 {
		s.AdditionalProperties = &apiextensionsv1.JSONSchemaPropsOrBool{Allows: false}
	}
	for _, children := range []map[string]schema{s.Properties, s.Definitions} {
		for name, child := range children {
			children[name] = strict(child)
		}
	}
	if s.Items != nil {
		s.Items.Schema = new(strict(*s.Items.Schema))
	}
	return s
}
