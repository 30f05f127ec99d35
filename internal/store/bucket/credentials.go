package bucket

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/minio/minio-go/v7/pkg/credentials"
)

// The keys of a Secret, which are also the names of the usual variables.
const (
	AccessKeyID     = "AWS_ACCESS_KEY_ID"
	SecretAccessKey = "AWS_SECRET_ACCESS_KEY"
	SessionToken    = "AWS_SESSION_TOKEN"
)

// ErrNoUserCredentials says that the user has set up none, as opposed to broken ones.
var ErrNoUserCredentials = errors.New("neither " + AccessKeyID + " nor an AWS profile is set")

// Credentials sign requests. They print as where they came from.
type Credentials struct {
	origin string
	source *source
}

func (c Credentials) String() string { return c.origin }

// KeysFrom reads keys from a Secret's data or its mounted files. lookup returns nil
// for a key that is missing.
func KeysFrom(lookup func(key string) []byte) (Credentials, error) {
	values := map[string]string{}
	for _, key := range []string{AccessKeyID, SecretAccessKey, SessionToken} {
		value := trim(lookup(key))
		switch {
		case value == "" && key != SessionToken:
			return Credentials{}, fmt.Errorf("%s is missing or empty", key)
		case strings.ContainsFunc(value, unicode.IsControl):
			return Credentials{}, fmt.Errorf("%s must be one line of plain text", key)
		}
		values[key] = value
	}
	return newCredentials("an access key", &credentials.Static{Value: credentials.Value{
		AccessKeyID: values[AccessKeyID], SecretAccessKey: values[SecretAccessKey], SessionToken: values[SessionToken],
		SignerType: credentials.SignatureV4,
	}}), nil
}

// WorkloadIdentity uses the variables that IRSA or EKS Pod Identity gives a pod.
// AWS_ENDPOINT_URL_STS replaces Amazon's token service.
func WorkloadIdentity() (Credentials, error) {
	// The provider turns to instance metadata when it has neither a token file nor a
	// URI. It is made only with one of them in a field, where it cannot go missing.
	var provider credentials.IAM
	tokenFile, agent := os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE"), os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI")
	switch {
	case tokenFile != "" && os.Getenv("AWS_ROLE_ARN") == "":
		return Credentials{}, errors.New("AWS_WEB_IDENTITY_TOKEN_FILE is set and AWS_ROLE_ARN is not: annotate the ServiceAccount with its role")
	case tokenFile != "":
		provider.EKSIdentity.TokenFile, provider.Endpoint = tokenFile, os.Getenv("AWS_ENDPOINT_URL_STS")
	case agent == "":
		return Credentials{}, errors.New("the pod has no workload identity, as neither AWS_WEB_IDENTITY_TOKEN_FILE nor AWS_CONTAINER_CREDENTIALS_FULL_URI is set: give its ServiceAccount a role, then restart it")
	case !isIdentityAgent(agent):
		return Credentials{}, errors.New("AWS_CONTAINER_CREDENTIALS_FULL_URI must name the EKS Pod Identity agent or a loopback address")
	default:
		provider.Container.CredentialsFullURI = agent
	}
	return newCredentials("workload identity", &provider), nil
}

func isIdentityAgent(uri string) bool {
	u, err := url.Parse(uri)
	if err != nil {
		return false
	}
	address, err := netip.ParseAddr(u.Hostname())
	return err == nil && address.IsLoopback() || slices.Contains([]string{"localhost", "169.254.170.23", "fd00:ec2::23"}, u.Hostname())
}

// UserCredentials are a person's own: the AWS variables, or else the AWS profile.
func UserCredentials() (Credentials, error) {
	if os.Getenv(AccessKeyID) != "" || os.Getenv(SecretAccessKey) != "" {
		keys, err := KeysFrom(func(key string) []byte { return []byte(os.Getenv(key)) })
		keys.origin = "the variable " + AccessKeyID
		return keys, err
	}
	if os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE") != "" {
		return WorkloadIdentity()
	}
	named := os.Getenv("AWS_PROFILE")
	profile := cmp.Or(named, "default")
	found := newCredentials(fmt.Sprintf("the AWS profile %q", profile), &credentials.FileAWSCredentials{Profile: profile})
	_, err := found.source.cache.GetWithContext(nil)
	switch {
	case err == nil:
		return found, nil
	case named == "" && (errors.Is(err, os.ErrNotExist) || errors.Is(err, errEmpty) || strings.Contains(err.Error(), `section "default" does not exist`)):
		return Credentials{}, ErrNoUserCredentials
	}
	return Credentials{}, fmt.Errorf("%s cannot be used: %w", found, errors.Unwrap(err))
}

// caKeys are where a ConfigMap or a Secret may hold certificates.
var caKeys = []string{"ca.crt", "ca-bundle.crt", "service-ca.crt"}

// CAFrom reads certificates from a ConfigMap's data or its mounted files.
func CAFrom(lookup func(key string) []byte) ([]byte, error) {
	var bundle []byte
	for _, key := range caKeys {
		text := trim(lookup(key))
		if text == "" {
			continue
		}
		if !x509.NewCertPool().AppendCertsFromPEM([]byte(text)) {
			return nil, fmt.Errorf("%s holds no certificate: it must be PEM, starting with -----BEGIN CERTIFICATE-----", key)
		}
		bundle = append(bundle, text+"\n"...)
	}
	if bundle == nil {
		return nil, errors.New("ca.crt, ca-bundle.crt and service-ca.crt are all missing or empty")
	}
	return bundle, nil
}

// trim drops what editors and echo add to a value.
func trim(value []byte) string {
	return strings.TrimFunc(string(value), func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' })
}

var errEmpty = errors.New("it gave no keys")

// credentialsError is a failure to get keys, before the store was asked anything.
type credentialsError struct{ error }

func (e credentialsError) Unwrap() error { return e.error }

// source wraps a provider to refuse empty keys, which minio-go would take as
// anonymous, and to remember what must be kept out of messages.
type source struct {
	credentials.Provider
	cache *credentials.Credentials

	mu sync.Mutex
	// A request in flight may have been signed with the previous keys.
	current, previous credentials.Value
}

func newCredentials(origin string, provider credentials.Provider) Credentials {
	s := &source{Provider: provider}
	s.cache = credentials.New(s)
	return Credentials{origin: origin, source: s}
}

func (s *source) RetrieveWithCredContext(cc *credentials.CredContext) (credentials.Value, error) {
	value, err := s.Provider.RetrieveWithCredContext(cc)
	if err == nil && (value.AccessKeyID == "" || value.SecretAccessKey == "") {
		err = errEmpty
	}
	if err != nil {
		return credentials.Value{}, credentialsError{err}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current, s.previous = value, s.current
	return value, nil
}

func (s *source) redact(text string) string {
	s.mu.Lock()
	secrets := []string{
		s.current.SessionToken, s.current.SecretAccessKey, s.current.AccessKeyID,
		s.previous.SessionToken, s.previous.SecretAccessKey, s.previous.AccessKeyID,
	}
	s.mu.Unlock()
	secrets = append(secrets, proxySecrets()...)
	for _, variable := range []string{"AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"} {
		if token, err := os.ReadFile(os.Getenv(variable)); err == nil {
			secrets = append(secrets, trim(token))
		}
	}
	// One may hold another, as minio123 holds minio.
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, secret := range secrets {
		if secret != "" {
			pairs = append(pairs, secret, "***", url.QueryEscape(secret), "***")
		}
	}
	return strings.NewReplacer(pairs...).Replace(text)
}
