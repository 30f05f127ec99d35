package redact

import (
	"io"
	"maps"
	"reflect"
	"testing"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/redact/internal/scrub"
)

func TestEveryKindHasACleanerOrIsLeftOut(t *testing.T) {
	for _, kind := range artifact.Kinds {
		if cleaners[kind.Cleaning] == nil && kind.Cleaning != artifact.CannotVouch {
			t.Errorf("nothing cleans the %s, which says %q", kind.Name, kind.Cleaning)
		}
		if kind.Cleaning == artifact.CleanFields && kind != artifact.NodeManifest && jsonFiles[kind] == nil {
			t.Errorf("the %s is cleaned field by field: add its type to jsonFiles", kind.Name)
		}
	}
}

func TestEveryFieldOfTextHasATreatment(t *testing.T) {
	unused := maps.Clone(treatments)
	var visit func(typ reflect.Type, field string)
	visit = func(typ reflect.Type, field string) {
		switch typ.Kind() {
		case reflect.String:
			if delete(unused, field); treatments[field] == nil {
				t.Errorf("%s holds text: add it to fieldsByTreatment", field)
			}
		case reflect.Map:
			visit(typ.Key(), field)
			visit(typ.Elem(), field)
		case reflect.Slice, reflect.Pointer:
			if typ.Elem().Kind() == reflect.Uint8 && field != "artifact.Record.Spec" {
				t.Errorf("%s holds bytes, which nothing cleans", field)
			}
			visit(typ.Elem(), field)
		case reflect.Interface, reflect.Array:
			t.Errorf("%s is of a type that rewriteValue does not look into", field)
		case reflect.Struct:
			for i := range typ.NumField() {
				if inner := typ.Field(i); inner.IsExported() {
					visit(inner.Type, typ.String()+"."+inner.Name)
				}
			}
		}
	}
	files := []any{artifact.Manifest{}, artifact.Record{}, v1alpha2.RunSpec{}}
	for _, decode := range jsonFiles {
		file, _ := decode(nil) // Only its type matters.
		files = append(files, file)
	}
	for _, file := range files {
		visit(reflect.TypeOf(file), "")
	}
	for field := range unused {
		t.Errorf("no file has the field %s", field)
	}
}

func TestAFieldWithNoTreatmentIsRemoved(t *testing.T) {
	later := struct{ Tenants []string }{[]string{"acme"}}
	rewriteFields(scrub.New(io.Discard), &later)
	if later.Tenants[0] != scrub.Removed {
		t.Errorf("it is %q", later.Tenants)
	}
}
