package bucket_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket/buckettest"
)

func TestSettingsAsTyped(t *testing.T) {
	server := buckettest.Start(t, buckettest.TLS)
	folder := newNodeFolder(t, ourCluster, runAt("slow", midnight), someFiles)
	for prefix, typed := range map[string]struct{ endpoint, prefix, value, caKey string }{
		"clean": {server.Endpoint, "clean", "%s", "ca.crt"},
		"echo":  {server.Address, "/echo/", "%s\n", "ca-bundle.crt"},
		"a/b":   {" HTTPS://" + server.Address + "/ ", " //a//b ", "\ufeff%s\r\n", "service-ca.crt"},
	} {
		secret := buckettest.Secret{
			bucket.AccessKeyID: fmt.Appendf(nil, typed.value, server.AccessKey), bucket.SecretAccessKey: fmt.Appendf(nil, typed.value, server.SecretKey),
			bucket.SessionToken: fmt.Appendf(nil, typed.value, ""),
		}
		ca, err := bucket.CAFrom(buckettest.Secret{typed.caKey: fmt.Appendf(nil, typed.value, server.CA)}.Lookup)
		must(t, err)
		must(t, folder.upload(t, open(t, protocol.DestinationOf(&v1alpha2.S3Storage{Endpoint: typed.endpoint, Bucket: server.Bucket, Prefix: typed.prefix}), secret, ca)))
		folder.wantIn(t, server, prefix)
	}
}

func TestBadSettings(t *testing.T) {
	for want, secret := range map[string]buckettest.Secret{
		"AWS_ACCESS_KEY_ID is missing or empty":     nil,
		"AWS_SECRET_ACCESS_KEY is missing or empty": {bucket.AccessKeyID: []byte("id"), bucket.SecretAccessKey: []byte(" \n")},
		"AWS_ACCESS_KEY_ID must be one line":        {bucket.AccessKeyID: []byte("id\nsecret")},
	} {
		_, err := bucket.KeysFrom(secret.Lookup)
		wantError(t, err, want)
	}
	for want, configMap := range map[string]buckettest.Secret{"all missing or empty": nil, "ca.crt holds no certificate": {"ca.crt": []byte("text")}} {
		_, err := bucket.CAFrom(configMap.Lookup)
		wantError(t, err, want)
	}

	keys, err := bucket.KeysFrom(buckettest.Secret{bucket.AccessKeyID: []byte("hidden-id"), bucket.SecretAccessKey: []byte("hidden-secret")}.Lookup)
	must(t, err)
	options := bucket.Options{Credentials: keys}
	if printed := fmt.Sprintf("%v %+v %#v", options, options, options); strings.Contains(printed, "hidden") {
		t.Errorf("credentials print as %s", printed)
	}
	for want, destination := range map[string]artifact.Destination{
		"only a scheme, host and port": {Endpoint: "https://store.test/profiles", Bucket: "profiles"},
		"the bucket is profiles":       {Endpoint: "https://store.test", Bucket: "s3://profiles/prod"},
		"is not a prefix":              {Endpoint: "https://store.test", Bucket: "profiles", Prefix: "a/../b"},
	} {
		_, err := bucket.Open(destination, options)
		wantError(t, err, want)
	}
	_, err = bucket.Open(artifact.Destination{Endpoint: "https://store.test", Bucket: "profiles"}, bucket.Options{})
	wantError(t, err, "never used anonymously")
}

func TestWorkloadIdentity(t *testing.T) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	_, err := bucket.WorkloadIdentity()
	wantError(t, err, "no workload identity")

	// The stand-in hands out temporary keys that MinIO made, for the right token alone.
	server := buckettest.Start(t)
	keys, expiry := server.SecretFor("s3:PutObject"), time.Now().Add(time.Hour).UTC().Format(time.RFC3339)
	id, secret, session := string(keys[bucket.AccessKeyID]), string(keys[bucket.SecretAccessKey]), string(keys[bucket.SessionToken])
	standIn := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		const xmlns = `xmlns="https://sts.amazonaws.com/doc/2011-06-15/"`
		switch {
		case r.Header.Get("Authorization") == "pod-token":
			_ = json.NewEncoder(w).Encode(map[string]string{"AccessKeyId": id, "SecretAccessKey": secret, "Token": session, "Expiration": expiry})
		case r.FormValue("WebIdentityToken") == "pod-token" && r.FormValue("RoleArn") == "role":
			fmt.Fprintf(w, `<AssumeRoleWithWebIdentityResponse %s><AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>%s</AccessKeyId>
<SecretAccessKey>%s</SecretAccessKey><SessionToken>%s</SessionToken><Expiration>%s</Expiration></Credentials>
</AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`, xmlns, id, secret, session, expiry)
		default:
			w.WriteHeader(http.StatusForbidden)
			fmt.Fprintf(w, `<ErrorResponse %s><Error><Code>AccessDenied</Code><Message>%s may not</Message></Error></ErrorResponse>`, xmlns, r.FormValue("WebIdentityToken"))
		}
	}))
	defer standIn.Close()
	token := filepath.Join(t.TempDir(), "token")
	must(t, os.WriteFile(token, []byte("pod-token"), 0o600))

	for name, test := range map[string]struct {
		variables map[string]string
		want      string
	}{
		"irsa":         {map[string]string{"AWS_WEB_IDENTITY_TOKEN_FILE": token, "AWS_ROLE_ARN": "role"}, ""},
		"pod-identity": {map[string]string{"AWS_CONTAINER_CREDENTIALS_FULL_URI": standIn.URL, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": token}, ""},
		"wrong-role":   {map[string]string{"AWS_WEB_IDENTITY_TOKEN_FILE": token, "AWS_ROLE_ARN": "other"}, "getting keys from workload identity: AccessDenied: *** may not"},
		"lost-token":   {map[string]string{"AWS_WEB_IDENTITY_TOKEN_FILE": token + "-lost", "AWS_ROLE_ARN": "role"}, "no such file"},
		"no-role":      {map[string]string{"AWS_WEB_IDENTITY_TOKEN_FILE": token}, "AWS_ROLE_ARN is not"},
		"no-agent":     {map[string]string{"AWS_CONTAINER_CREDENTIALS_FULL_URI": "not-an-agent"}, "must name the EKS Pod Identity agent"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("AWS_ENDPOINT_URL_STS", standIn.URL)
			for variable, value := range test.variables {
				t.Setenv(variable, value)
			}
			folder := newNodeFolder(t, ourCluster, runAt("slow", midnight), someFiles)
			identity, err := bucket.WorkloadIdentity()
			if err == nil {
				var b *bucket.Bucket
				b, err = bucket.Open(server.Destination(name), bucket.Options{Credentials: identity})
				must(t, err)
				err = folder.upload(t, b)
			}
			if test.want == "" {
				must(t, err)
				folder.wantIn(t, server, name)
			} else if wantError(t, err, test.want); bucket.Transient(err) {
				t.Errorf("%q counts as an outage", err)
			}
		})
	}
}
