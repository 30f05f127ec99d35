package bucket

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/nodeobs/node-observability-operator/internal/excerpt"
)

// The parts of a message, in bytes. With their separators they stay under 300.
const (
	maxAction = 80
	maxCause  = 150
)

// failure is an error from a store. It does not wrap the original, whose text may
// hold a credential.
type failure struct {
	action, cause, remedy string
	transient             bool
	// untrusted says that the store's certificate was not accepted.
	untrusted bool
	// code is the store's name for a refusal.
	code string
	// is holds the standard error that this one counts as, if any.
	is error
}

func (f *failure) Error() string {
	message := excerpt.Of(f.action, maxAction) + ": " + strings.TrimRight(excerpt.Of(f.cause, maxCause), ".")
	if f.remedy != "" {
		message += "; " + f.remedy
	}
	return message
}

func (f *failure) Unwrap() error { return f.is }

// FromStore reports whether err came of a request to the store, and not of what the
// caller did with the answer.
func FromStore(err error) bool {
	_, ok := errors.AsType[*failure](err)
	return ok
}

// Transient reports whether err is an outage, which may pass, and not a refusal
// such as a wrong key, a missing bucket or an untrusted certificate.
func Transient(err error) bool {
	f, ok := errors.AsType[*failure](err)
	return ok && f.transient
}

// Untrusted reports whether err says that the store's certificate could not be verified.
func Untrusted(err error) bool {
	f, ok := errors.AsType[*failure](err)
	return ok && f.untrusted
}

// WrongKey reports whether err says that the store does not know the key, or no longer.
func WrongKey(err error) bool {
	return refusedWith(err, "InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken", "InvalidTokenId")
}

// WrongPlace reports whether err says that the bucket is not where the settings have it.
func WrongPlace(err error) bool {
	return refusedWith(err, "NoSuchBucket", "AuthorizationHeaderMalformed", "InvalidRegion", "PermanentRedirect")
}

func refusedWith(err error, codes ...string) bool {
	f, ok := errors.AsType[*failure](err)
	return ok && slices.Contains(codes, f.code)
}

// remedies are by S3 error code, and at most 60 bytes long.
var remedies = map[string]string{
	"AccessDenied":                 "check the key and its policy",
	"InvalidAccessKeyId":           "check " + AccessKeyID,
	"SignatureDoesNotMatch":        "check " + SecretAccessKey,
	"ExpiredToken":                 "renew the credentials",
	"InvalidToken":                 "check " + SessionToken,
	"InvalidTokenId":               "check " + SessionToken,
	"NoSuchBucket":                 "create the bucket, or correct its name",
	"AuthorizationHeaderMalformed": "check the region",
	"InvalidRegion":                "check the region",
	"PermanentRedirect":            "check the region and the endpoint",
	"RequestTimeTooSkewed":         "set this machine's clock",
}

// passing are the codes of faults that come with a status of 400 and may not recur.
var passing = []string{
	"RequestTimeout", "IncompleteBody", "BadDigest", "XAmzContentSHA256Mismatch", "Throttling", "IDPCommunicationError",
}

// explain turns what minio-go returned for an object, or a folder, into a failure.
func (b *Bucket) explain(verb, name string, err error) error {
	if err == nil {
		return nil
	}
	f := diagnose(err, b.credentials.source.redact)
	f.action = verb + " " + URL(b.destination, name)
	if b.viaGateway && f.code == "SignatureDoesNotMatch" {
		f.remedy = "check the key, and that no proxy changes the Host header"
	}
	if _, ok := errors.AsType[credentialsError](err); ok {
		f.action = "getting keys from " + b.credentials.origin
	}
	return f
}

func diagnose(err error, redact func(string) string) *failure {
	if response, ok := errors.AsType[minio.ErrorResponse](err); ok {
		return refusal(response, redact)
	}
	if response, ok := errors.AsType[credentials.ErrorResponse](err); ok {
		code := response.STSError.Code
		return &failure{
			cause:     redact(code + ": " + response.STSError.Message),
			remedy:    "check the role and its trust policy",
			transient: response.STSError.Type == "Receiver" || slices.Contains(passing, code),
		}
	}
	if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return &failure{cause: certificate.Err.Error(), remedy: "check the endpoint's name, and give the store's CA", untrusted: true}
	}
	if status, ok := errors.AsType[proxyRefusal](err); ok {
		return status.failure()
	}
	request, sent := errors.AsType[*url.Error](err)
	if sent {
		err = request.Err // The URL only repeats the action.
	}
	if network, ok := errors.AsType[*net.OpError](err); ok && !errors.Is(err, context.Canceled) {
		remedy := "check the endpoint, and that the store is up"
		if network.Op == "proxyconnect" {
			remedy = "check the proxy, or add the endpoint to NO_PROXY"
		}
		// These words are ours, and a key such as "minio" must not blot out a host's name.
		return &failure{cause: network.Error(), remedy: remedy, transient: true}
	}
	switch text := redact(err.Error()); {
	case errors.Is(err, context.Canceled):
		return &failure{cause: "it was interrupted", is: context.Canceled}
	case errors.Is(err, context.DeadlineExceeded):
		return &failure{cause: "the store did not answer in time", transient: true, is: context.DeadlineExceeded}
	case errors.Is(err, ErrGatewayOnlyReads):
		return &failure{cause: ErrGatewayOnlyReads.Error(), is: ErrGatewayOnlyReads}
	case errors.Is(err, errProxyURL):
		return &failure{cause: errProxyURL.Error(), remedy: "percent-encode its password"}
	case errors.Is(err, http.ErrSchemeMismatch):
		return &failure{cause: "the store speaks plain HTTP", remedy: "start the endpoint with http://"}
	case errors.Is(err, io.ErrUnexpectedEOF), strings.HasPrefix(text, "Connection closed by foreign host"):
		return &failure{cause: "the store closed the connection", remedy: "check that it is up", transient: true}
	default:
		// The Pod Identity agent's failures come as a bare status line.
		return &failure{cause: text, transient: sent || strings.HasPrefix(text, "50")}
	}
}

func refusal(response minio.ErrorResponse, redact func(string) string) *failure {
	status := response.StatusCode
	if status == http.StatusProxyAuthRequired {
		return proxyRefusal(status).failure()
	}
	f := &failure{
		cause:  redact(cmp.Or(response.Code, fmt.Sprint(status)) + ": " + response.Message),
		remedy: remedies[response.Code],
		code:   response.Code,
		transient: status >= http.StatusInternalServerError && status != http.StatusNotImplemented ||
			slices.Contains([]int{http.StatusRequestTimeout, http.StatusTooManyRequests, 499}, status) ||
			slices.Contains(passing, response.Code),
	}
	switch {
	case response.Code == minio.NoSuchKey:
		f.is = fs.ErrNotExist
	case strings.Contains(response.Message, "HTTP request to an HTTPS server"):
		f.remedy = "start the endpoint with https://"
	}
	return f
}
