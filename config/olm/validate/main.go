// Command validate checks an OLM bundle with OLM's own validators, and fails on a new
// warning too. It is a module of its own, as they need newer dependencies than ours.
package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/manifests"
	"github.com/operator-framework/api/pkg/validation"
)

// intended are parts of the warnings that are about our own choices.
var intended = []string{
	// Users of the OpenShift operator subscribe to this channel.
	`channel(s) ["alpha"] are not following the recommended naming convention`,
	// Only the operator creates a Task.
	"Kind=NodeObservabilityTask: provided API should have an example",
}

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: validate BUNDLE-FOLDER")
		os.Exit(2)
	}
	if err := validate(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func validate(dir string) error {
	bundle, err := manifests.GetBundleFromDir(dir)
	if err != nil {
		return err
	}
	validators := validation.DefaultBundleValidators.WithValidators(
		validation.OperatorHubV2Validator, validation.StandardCapabilitiesValidator, validation.StandardCategoriesValidator,
		validation.ObjectValidator, validation.GoodPracticesValidator, validation.AlphaDeprecatedAPIsValidator,
	)
	for _, result := range validators.Validate(bundle.ObjectsToValidate()...) {
		for _, problem := range result.Errors {
			err = errors.Join(err, problem)
		}
		for _, warning := range result.Warnings {
			if !slices.ContainsFunc(intended, func(part string) bool { return strings.Contains(warning.Error(), part) }) {
				err = errors.Join(err, warning)
			}
		}
	}
	if err == nil {
		fmt.Printf("%s is valid, with %d objects.\n", bundle.Name, len(bundle.Objects))
	}
	return err
}
