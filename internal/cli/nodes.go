package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	// nodeCheckTimeout keeps a slow API server from holding a Run back for the sake of a spelling check.
	nodeCheckTimeout = 10 * time.Second
	// maxUnknownNodes is how many unknown names an error spells out.
	maxUnknownNodes = 5
	// maxNearestNames is how many equally near names are offered for one.
	maxNearestNames = 3
)

// checkNodes looks for names that are no node's, before a Run or Schedule is created.
//
// A Run that the plugin follows shows such a node's failure and exits non-zero, so it gets
// a warning and still profiles the other nodes. With --detach or --schedule nobody would see
// the failure, so nothing is created. The names of --from-schedule cannot be corrected on the
// command line, so it is refused only if none of them is left.
func (o *runOptions) checkNodes(ctx context.Context, p *plugin, names []string) error {
	if len(names) == 0 || o.dryRun == "client" {
		return nil
	}
	if _, err := p.connect(ctx); err != nil {
		return err
	}
	names = nodeNames(names)
	unknown := unknownNodes(ctx, p, names)
	if len(unknown) == 0 {
		return nil
	}
	err := noSuchNodes(ctx, p, unknown)
	unwatched := o.detach || o.schedule != ""
	if unwatched && (o.fromSchedule == "" || len(unknown) == len(names)) {
		return fmt.Errorf("nothing was created: %w", err)
	}
	p.notef("Warning: %v", err)
	return nil
}

func unknownNodes(ctx context.Context, p *plugin, names []string) []string {
	ctx, cancel := context.WithTimeout(ctx, nodeCheckTimeout)
	defer cancel()
	return p.cluster.UnknownNodes(ctx, names)
}

// noSuchNodes offers the nearest names to a user who may list nodes.
func noSuchNodes(ctx context.Context, p *plugin, unknown []string) error {
	ctx, cancel := context.WithTimeout(ctx, nodeCheckTimeout)
	defer cancel()
	all, _ := p.cluster.NodeNames(ctx)
	var parts []string
	for _, name := range unknown[:min(len(unknown), maxUnknownNodes)] {
		part := fmt.Sprintf("node %q not found", name)
		if near := nearestNames(name, all); len(near) > 0 {
			part += fmt.Sprintf(" (did you mean %s?)", strings.Join(near, " or "))
		}
		parts = append(parts, part)
	}
	if more := len(unknown) - len(parts); more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	return errors.New(strings.Join(parts, ", ") + "; see " + p.hints.kubectl("get", "nodes"))
}

// nearestNames returns the names that start with what was typed, or else those that are the
// fewest edits away. Cobra offers its edit distance only as suggestions among subcommands.
func nearestNames(typed string, names []string) []string {
	var parent cobra.Command
	for _, name := range names {
		parent.AddCommand(&cobra.Command{Use: name, Run: func(*cobra.Command, []string) {}})
	}
	within := func(edits int) []string {
		parent.SuggestionsMinimumDistance = edits
		return parent.SuggestionsFor(typed)
	}
	nearest := within(sort.Search(validation.DNS1123SubdomainMaxLength, func(edits int) bool { return len(within(edits)) > 0 }))
	slices.Sort(nearest)
	return nearest[:min(len(nearest), maxNearestNames)]
}

// nodeNames takes names as people paste them.
func nodeNames(typed []string) (names []string) {
	for _, list := range typed {
		for word := range strings.FieldsSeq(strings.ReplaceAll(list, ",", " ")) {
			if name := strings.TrimPrefix(strings.ToLower(word), "node/"); !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}
