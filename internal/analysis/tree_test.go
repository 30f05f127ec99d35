package analysis

import (
	"slices"
	"strconv"
	"testing"
)

// Looking through a frame's children one by one would take minutes here.
func TestAFrameWithVeryManyChildren(t *testing.T) {
	const children = 300_000
	var root Frame
	for range 2 {
		for i := range children {
			root.add([]string{strconv.Itoa(i)}, 1)
		}
	}
	if len(root.Children) != children || slices.ContainsFunc(root.Children, func(f *Frame) bool { return f.Value != 2 }) {
		t.Errorf("it has %d children, want %d that were each added to twice", len(root.Children), children)
	}
}
