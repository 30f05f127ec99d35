package protocol

import (
	"cmp"
	"strings"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// DestinationOf returns where the settings send runs, in its one spelling.
func DestinationOf(s3 *v1alpha2.S3Storage) artifact.Destination {
	destination := artifact.Destination{
		Endpoint:   EndpointURL(s3.Endpoint),
		Bucket:     s3.Bucket,
		Prefix:     CleanPrefix(s3.Prefix),
		Region:     strings.TrimSpace(s3.Region),
		Addressing: string(cmp.Or(s3.Addressing, v1alpha2.AddressingAuto)),
	}
	if s3.Encryption != nil {
		destination.Encryption, destination.KMSKeyID = string(s3.Encryption.Type), strings.TrimSpace(s3.Encryption.KMSKeyID)
	}
	return destination
}

// EndpointURL spells an endpoint with a scheme, and with no default port or trailing
// slash. A missing scheme is HTTPS unless the port is 80: credentials never go out
// in the clear on a guess.
func EndpointURL(typed string) string {
	scheme, host, explicit := strings.Cut(strings.ToLower(strings.TrimSpace(typed)), "://")
	if !explicit {
		scheme, host = "https", scheme
	}
	host = cmp.Or(strings.TrimRight(host, "/"), "s3.amazonaws.com")
	if !explicit && strings.HasSuffix(host, ":80") {
		scheme = "http"
	}
	return scheme + "://" + strings.TrimSuffix(host, map[string]string{"http": ":80", "https": ":443"}[scheme])
}

// CleanPrefix drops the slashes and spaces that do not separate two folders.
func CleanPrefix(typed string) string {
	return strings.Join(strings.FieldsFunc(strings.TrimSpace(typed), func(r rune) bool { return r == '/' }), "/")
}
