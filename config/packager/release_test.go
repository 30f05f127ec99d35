package main

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/version"
)

func TestSemanticVersion(t *testing.T) {
	oldestFirst := []struct{ described, want string }{
		{"", "0.0.0-dev"},
		{"0123456", "0.0.0-dev-0123456"},
		{"8ee0576-dirty", "0.0.0-dev-8ee0576-dirty"},
		{"Feature/My_branch+", "0.0.0-dev-feature-my-branch"},
		{"v1.2.3-RC.1", "1.2.3-rc.1"},
		{"v1.2.3-rc.1-2-g0123456", "1.2.3-rc.1.2.g0123456"},
		{"v1.2.3", "1.2.3"},
		{"v1.2.3-dirty", "1.2.4-0.0.dirty"},
		{"v1.2.3-9-gfedcba9", "1.2.4-0.9.gfedcba9"},
		{"v1.2.3-10-gabc1234-dirty", "1.2.4-0.10.gabc1234.dirty"},
		{"1.2.4-alpha", "1.2.4-alpha"},
		{" 1.2.4+build.5\r\n", "1.2.4"},
	}
	var previous *version.Version
	for _, c := range oldestFirst {
		r, err := newRelease("..", "operator", c.described)
		if err != nil || r.version != c.want {
			t.Fatalf("%q gives %+v and the error %v, want %s", c.described, r, err, c.want)
		}
		if problems := append(validation.IsDNS1123Subdomain(r.csvName()), validation.IsValidLabelValue(r.csvName())...); len(problems) > 0 {
			t.Errorf("%s: %v", r.csvName(), problems)
		}
		current := version.MustParseSemantic(r.version)
		if previous != nil && !previous.LessThan(current) {
			t.Errorf("%s does not sort after %s", current, previous)
		}
		previous = current
	}
}

func TestParseImage(t *testing.T) {
	for _, want := range []image{
		{"operator", "operator", "", ""},
		{"localhost:5000/team/operator", "localhost:5000/team/operator", "", ""},
		{"localhost:5000/operator:1.10", "localhost:5000/operator", "1.10", ""},
		{"example.test/operator@" + digest, "example.test/operator", "", digest},
		{"example.test/operator:v1@" + digest, "example.test/operator", "v1", digest},
	} {
		if got, err := parseImage(want.whole); got != want || err != nil {
			t.Errorf("got %+v and the error %v, want %+v", got, err, want)
		}
	}
}

func TestBadRelease(t *testing.T) {
	for _, c := range []struct{ image, version, want string }{
		{"", "v1.0.0", "IMG"},
		{"https://example.test/operator", "v1.0.0", "IMG"},
		{"example.test/operator:", "v1.0.0", "IMG"},
		{"example.test/operator@sha256:abc", "v1.0.0", "IMG"},
		{"operator", "v1.2", "not a semantic version"},
		{"operator", "v1-3-gabc1234", "not a semantic version"},
		{"operator", "2026.12.01", "not a semantic version"},
		{"operator", "v1.0.0-" + strings.Repeat("a", 30), "too long by 2"},
	} {
		if _, err := newRelease("..", c.image, c.version); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v gives the error %v", c, err)
		}
	}
}
