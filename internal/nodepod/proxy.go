package nodepod

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Proxy holds the variables that send a runner's uploads through the cluster's proxy.
// They can hold a password, so they go into pods and never into a Plan, which is
// shown in a Run's status.
type Proxy []corev1.EnvVar

// ProxyFrom picks the proxy variables out of an environment.
func ProxyFrom(getenv func(name string) string) (proxy Proxy) {
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"} {
		if value := getenv(name); value != "" {
			// The kubelet expands $(NAME) and $$ in a value.
			proxy = append(proxy, corev1.EnvVar{Name: name, Value: strings.ReplaceAll(value, "$", "$$")})
		}
	}
	return proxy
}
