package childruns

import (
	"cmp"
	"slices"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodeobs/node-observability-operator/internal/admission"
)

// CheckMetadata validates the labels and annotations of a Run that was made from spec.runTemplate.
// It returns the same error each time, though it comes from a walk over maps.
func CheckMetadata(sample *Run) error {
	path := field.NewPath("spec", "runTemplate", "metadata")
	errs := append(metavalidation.ValidateLabels(sample.Labels, path.Child("labels")),
		apivalidation.ValidateAnnotations(sample.Annotations, path.Child("annotations"))...)
	if len(errs) == 0 {
		return nil
	}
	return slices.MinFunc(errs, func(a, b *field.Error) int { return cmp.Compare(a.Error(), b.Error()) })
}

// Refused reports whether an error from Create is admission's, which a person must mend.
func Refused(err error) bool { return admission.Classify(err) != admission.NotRefused }
