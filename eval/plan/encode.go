package plan

import (
	"encoding/json"
	"maps"
	"net/url"
	"strings"

	"hrun/internal/mask"
)

// Encode returns the plan as JSON that may be stored and shown. Beside the
// masker's secrets it lacks header values and the credentials in URLs, which
// are secret by their place, however short they are.
func (p *Plan) Encode(masker *mask.Masker) ([]byte, error) {
	redacted := *p
	redacted.Providers = maps.Clone(p.Providers)
	for name, provider := range redacted.Providers {
		provider.Headers = maps.Clone(provider.Headers)
		for header := range provider.Headers {
			provider.Headers[header] = mask.Marker
		}
		provider.BaseURL = WithoutCredentials(provider.BaseURL)
		redacted.Providers[name] = provider
	}
	redacted.Servers = maps.Clone(p.Servers)
	for name, server := range redacted.Servers {
		redacted.Servers[name] = new(*server)
		redacted.Servers[name].URL = WithoutCredentials(server.URL)
	}
	redacted.Workspace.Repo = WithoutCredentials(p.Workspace.Repo)
	data, err := json.Marshal(&redacted)
	return masker.JSON(data), err
}

const maskedUser = "masked"

// WithoutCredentials returns a URL with a placeholder for its user and password.
func WithoutCredentials(address string) string {
	if !strings.Contains(address, "@") {
		return address
	}
	u, err := url.Parse(address)
	if err != nil || u.User == nil {
		return address
	}
	u.User = url.User(maskedUser)
	return u.String()
}
