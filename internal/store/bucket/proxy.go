package bucket

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"golang.org/x/net/http/httpproxy"
)

// errProxyURL does not repeat the URL, as it may hold a password.
var errProxyURL = errors.New("HTTP_PROXY or HTTPS_PROXY is not a URL")

// proxyRefusal is the status that a proxy answered with, in place of the store.
type proxyRefusal int

func (status proxyRefusal) Error() string {
	return fmt.Sprintf("the proxy answered %d %s", int(status), http.StatusText(int(status)))
}

// proxyFor is http.ProxyFromEnvironment with two differences. The Pod Identity agent,
// which is on the node and is sent a token, is never reached through a proxy. And a URL
// that cannot be read is an error, where Go would go direct, or look up a part of the
// password as a host.
func proxyFor(request *http.Request) (*url.URL, error) {
	config := httpproxy.FromEnvironment()
	address := config.HTTPProxy
	if request.URL.Scheme == "https" {
		address = config.HTTPSProxy
	}
	if address == "" || request.URL.String() == os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI") {
		return nil, nil
	}
	exemptions := httpproxy.Config{HTTPProxy: "any", HTTPSProxy: "any", NoProxy: config.NoProxy}
	if via, err := exemptions.ProxyFunc()(request.URL); via == nil {
		return nil, err
	}
	return parseProxy(address)
}

func parseProxy(address string) (*url.URL, error) {
	if address = strings.TrimSpace(address); !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return nil, errProxyURL
	}
	return u, nil
}

func checkTunnel(_ context.Context, _ *url.URL, _ *http.Request, response *http.Response) error {
	if response.StatusCode != http.StatusOK {
		return proxyRefusal(response.StatusCode)
	}
	return nil
}

// proxySecrets returns the proxies' passwords, plain and as sent. An error page may quote either.
func proxySecrets() (secrets []string) {
	config := httpproxy.FromEnvironment()
	for _, address := range []string{config.HTTPProxy, config.HTTPSProxy} {
		if u, err := parseProxy(address); err == nil && u.User != nil {
			password, _ := u.User.Password()
			secrets = append(secrets, password, base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password)))
		}
	}
	return secrets
}

func (status proxyRefusal) failure() *failure {
	f := &failure{cause: status.Error(), remedy: "allow the endpoint there, or add it to NO_PROXY", transient: status >= http.StatusInternalServerError}
	if status == http.StatusProxyAuthRequired {
		f.remedy = "check the user and password in the proxy's URL"
	}
	return f
}
