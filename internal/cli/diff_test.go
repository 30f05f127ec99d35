package cli

import (
	"reflect"
	"testing"
)

func TestSidesOf(t *testing.T) {
	const bucket, inBucket = "s3://b/p", "s3://b/p/profiling/20260302T120000Z_first_0123abcd"
	for _, test := range []struct {
		args   []string
		latest bool
		want   [][]string
	}{
		{nil, false, nil},
		{nil, true, [][]string{nil}},
		{[]string{"first", "second"}, false, [][]string{{"first"}, {"second"}}},
		{[]string{bucket, "first"}, false, [][]string{{bucket, "first"}}},
		{[]string{bucket, "first", "second"}, false, [][]string{{bucket, "first"}, {bucket, "second"}}},
		{[]string{inBucket, "second"}, false, [][]string{{inBucket}, {"second"}}},
		{[]string{bucket, "s3://other"}, true, [][]string{{bucket}, {"s3://other"}}},
	} {
		if got := sidesOf(test.args, test.latest); !reflect.DeepEqual(got, test.want) {
			t.Errorf("%q, latest %t: got %q, want %q", test.args, test.latest, got, test.want)
		}
	}
}
