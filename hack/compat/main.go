// Command compat fails if the checkout has removed or changed anything that users of
// the last release rely on. Additions pass. Run it with `make verify-compat`.
//
//	compat RELEASE_TREE CHECKOUT
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// acceptedFile lists the reported changes that break nobody.
const acceptedFile = "hack/compat/accepted.txt"

// A check returns a line for each break.
type check func(release, today *tree) ([]string, error)

var checks = []check{
	goNames,
	crds,
	commands("kubectl-nodeobs", "manager", "runner"),
	makeTargets,
	helmValues,
	jsonKeys(documents),
}

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: compat RELEASE_TREE CHECKOUT")
		os.Exit(2)
	}
	if err := verify(newTree(os.Args[1]), newTree(os.Args[2]), checks); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println("Nothing that the last release has was removed or changed.")
}

func verify(release, today *tree, checks []check) error {
	accepted, err := readAccepted(filepath.Join(today.dir, acceptedFile))
	if err != nil {
		return err
	}
	var breaks []string
	for _, check := range checks {
		found, err := check(release, today)
		if err != nil {
			return fmt.Errorf("cannot compare with the last release: %w", err)
		}
		slices.Sort(found)
		breaks = append(breaks, found...)
	}
	return errors.Join(
		listed("these break what the last release has (see docs/releasing.md)", without(breaks, accepted)),
		listed("these are no longer reported, so remove them from "+acceptedFile, without(accepted, breaks)),
	)
}

func readAccepted(file string) ([]string, error) {
	text, err := os.ReadFile(file)
	var lines []string
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "#") {
			lines = append(lines, line)
		}
	}
	return lines, err
}

// listed returns an error that lists the lines, or nil if there are none.
func listed(heading string, lines []string) error {
	if len(lines) == 0 {
		return nil
	}
	return fmt.Errorf("%s:\n  %s", heading, strings.Join(lines, "\n  "))
}

// without returns the items of all that are not in others.
func without(all, others []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(item string) bool { return slices.Contains(others, item) })
}
