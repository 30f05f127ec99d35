package main

import (
	"cmp"
	"errors"
	"fmt"
)

// inventory holds things of one kind, such as flags, by the name that a break is reported under.
type inventory map[string]item

type item struct {
	// Parent names the item that this one is part of. If that is removed, only that is reported.
	Parent string
	// Traits must keep their values. An item may gain traits.
	Traits traits
}

type traits map[string]string

// compareInventories takes an inventory of each tree, and returns what today's has lost or changed.
func compareInventories(release, today *tree, take func(*tree) (inventory, error)) (breaks []string, _ error) {
	was, is, err := readBoth(release, today, take)
	if err != nil {
		return nil, err
	}
	if len(was) == 0 {
		return nil, errors.New("a check found nothing in the release to compare")
	}
	for name, old := range was {
		current, kept := is[name]
		if !kept {
			if _, parentKept := is[old.Parent]; parentKept || old.Parent == "" {
				breaks = append(breaks, name+": removed")
			}
			continue
		}
		for trait, value := range old.Traits {
			if current.Traits[trait] != value {
				breaks = append(breaks, name+": "+changed(trait, value, current.Traits[trait]))
			}
		}
	}
	return breaks, nil
}

func changed(trait, from, to string) string {
	return fmt.Sprintf("%s changed from %s to %s", trait, cmp.Or(from, "none"), cmp.Or(to, "none"))
}
