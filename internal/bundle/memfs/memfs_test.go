package memfs

import (
	"errors"
	"io/fs"
	"slices"
	"testing"
)

func TestATree(t *testing.T) {
	tree, gone := New(), errors.New("not kept")
	for _, step := range []struct {
		name     string
		file     File
		replaced bool
		err      error
	}{
		{"a/b/text", Holding([]byte("old")), false, nil},
		{"a/b/text", Holding([]byte("new")), true, nil},
		{"a/large", File{Size: 7, Err: gone}, false, nil},
		{"a/b", File{}, false, ErrClash},
		{"a/large/x/y", File{}, false, ErrClash},
		{".", File{}, false, ErrClash},
		{"../out", File{}, false, fs.ErrInvalid},
	} {
		if replaced, err := tree.Add(step.name, step.file); replaced != step.replaced || !errors.Is(err, step.err) {
			t.Errorf("adding %s: %t and %v, want %t and %v", step.name, replaced, err, step.replaced, step.err)
		}
	}
	sub, err := fs.Sub(tree, "a")
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	err = fs.WalkDir(sub, ".", func(name string, _ fs.DirEntry, err error) error {
		names = append(names, name)
		return err
	})
	if want := []string{".", "b", "b/text", "large"}; err != nil || !slices.Equal(names, want) {
		t.Errorf("it lists %q and %v, want %q", names, err, want)
	}
	if text, err := fs.ReadFile(sub, "b/text"); string(text) != "new" {
		t.Errorf("it read %q and %v", text, err)
	}
	if info, err := fs.Stat(sub, "large"); err != nil || info.Size() != 7 {
		t.Errorf("a file without content has %v and %v, want its size", info, err)
	}
	if _, err := sub.Open("large"); !errors.Is(err, gone) {
		t.Errorf("opening it gives %v, want why it is not there", err)
	}
}
