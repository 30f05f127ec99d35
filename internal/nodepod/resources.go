package nodepod

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// resources lays the administrator's amounts over the defaults. A default gives way
// where it would put a request above its limit.
func resources(own v1alpha2.Resources) corev1.ResourceRequirements {
	requests, limits := resourceList(own.Requests), resourceList(own.Limits)
	if _, set := limits[corev1.ResourceMemory]; !set {
		limits[corev1.ResourceMemory] = resource.MustParse("256Mi")
		if request := requests.Memory(); request.Cmp(*limits.Memory()) > 0 {
			limits[corev1.ResourceMemory] = *request
		}
	}
	for name, request := range map[corev1.ResourceName]resource.Quantity{
		corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("32Mi"),
	} {
		if limit, set := limits[name]; set && limit.Cmp(request) < 0 {
			request = limit
		}
		if _, set := requests[name]; !set {
			requests[name] = request
		}
	}
	return corev1.ResourceRequirements{Requests: requests, Limits: limits}
}

func resourceList(amounts v1alpha2.ResourceAmounts) corev1.ResourceList {
	list := corev1.ResourceList{}
	for name, amount := range map[corev1.ResourceName]*resource.Quantity{
		corev1.ResourceCPU: amounts.CPU, corev1.ResourceMemory: amounts.Memory, corev1.ResourceEphemeralStorage: amounts.EphemeralStorage,
	} {
		if amount != nil {
			list[name] = *amount
		}
	}
	return list
}
