package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

var (
	// A line with = before its comment sets a variable, and makes no target.
	makeRule = regexp.MustCompile(`(?m)^([a-z][^:=#\n]*):[^=#\n]*(#.*)?$`)
	// Targets with other characters are files.
	makeCommandName = regexp.MustCompile(`^[a-z][a-z0-9-]*$`)
	makeInclude     = regexp.MustCompile(`(?m)^include (.*)$`)
)

// makeTargets reads the rules itself, as make's own list has any name that .PHONY still mentions.
func makeTargets(release, today *tree) ([]string, error) {
	return compareInventories(release, today, func(t *tree) (inventory, error) {
		targets := inventory{}
		for files := []string{"Makefile"}; len(files) > 0; files = files[1:] {
			text, err := os.ReadFile(filepath.Join(t.dir, files[0]))
			if err != nil {
				return nil, err
			}
			for _, include := range makeInclude.FindAllStringSubmatch(string(text), -1) {
				files = append(files, strings.Fields(include[1])...)
			}
			for _, rule := range makeRule.FindAllStringSubmatch(string(text), -1) {
				for _, name := range strings.Fields(rule[1]) {
					if makeCommandName.MatchString(name) {
						targets["make "+name] = item{}
					}
				}
			}
		}
		return targets, nil
	})
}
