package kube

import "testing"

func TestServiceOf(t *testing.T) {
	for host, want := range map[string]struct {
		key     string
		certain bool
	}{
		"minio":                           {"operator/minio", false},
		"minio.storage":                   {"storage/minio", false},
		"s3.openshift-storage.svc":        {"openshift-storage/s3", true},
		"minio.storage.svc.cluster.local": {"storage/minio", true},
		"minio.storage.svc.example.test":  {"storage/minio", false},
		"s3.example.test":                 {"/", false},
		"localhost":                       {"/", false},
		"::1":                             {"/", false},
	} {
		if key, certain := serviceOf(host, "operator"); key.String() != want.key || certain != want.certain {
			t.Errorf("%s: got %s, %t, want %+v", host, key, certain, want)
		}
	}
}
