package providers

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"runtime"
	"slices"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
)

// registry is a client of the provider registry protocol for the host in a provider's address.
type registry struct{ client httpClient }

func (r registry) getJSON(ctx context.Context, provider address, response any, path ...string) (*url.URL, error) {
	host := provider.Hostname.String()
	base := &url.URL{Scheme: "https", Host: host, Path: "/.well-known/terraform.json"}
	var services struct {
		Providers string `json:"providers.v1"`
	}
	var isConfigured bool
	var err error
	if services.Providers, isConfigured = r.client.settings.registries[provider.Hostname]; !isConfigured {
		if base, err = r.client.getJSON(ctx, base, host, &services); err != nil {
			return nil, err
		}
	}
	if base, err = base.Parse(services.Providers); err != nil || services.Providers == "" {
		return nil, fmt.Errorf("%s is not a provider registry", host)
	}
	return r.client.getJSON(ctx, base.JoinPath(provider.Namespace, provider.Type).JoinPath(path...), host, response)
}

func (r registry) listVersions(ctx context.Context, provider address) ([]string, error) {
	var response struct {
		Versions []struct {
			Version string `json:"version"`
		} `json:"versions"`
	}
	_, err := r.getJSON(ctx, provider, &response, "versions")
	var versions []string
	for _, entry := range response.Versions {
		versions = append(versions, entry.Version)
	}
	return versions, err
}

type registryPackage struct {
	Filename     string `json:"filename"`
	DownloadURL  string `json:"download_url"`
	Sum          string `json:"shasum"`
	SumsURL      string `json:"shasums_url"`
	SignatureURL string `json:"shasums_signature_url"`
	SigningKeys  struct {
		Keys []struct {
			Armor string `json:"ascii_armor"`
		} `json:"gpg_public_keys"`
	} `json:"signing_keys"`
}

func (r registry) open(ctx context.Context, target release) (artifact, error) {
	var metadata registryPackage
	base, err := r.getJSON(ctx, target.provider, &metadata, target.version.String(), "download", runtime.GOOS, runtime.GOARCH)
	if err != nil {
		return artifact{}, err
	}
	sums, err := r.client.readLink(ctx, base, metadata.SumsURL)
	if err != nil {
		return artifact{}, err
	}
	// OpenTofu's registry has no key for some authors, and OpenTofu accepts their providers unsigned.
	allowUnsigned := target.provider.Hostname == openTofuRegistry && r.client.settings.env["OPENTOFU_ENFORCE_GPG_VALIDATION"] != "true"
	if len(metadata.SigningKeys.Keys) > 0 || !allowUnsigned {
		if err := r.verifySignature(ctx, base, metadata, sums); err != nil {
			return artifact{}, err
		}
	}
	isPackageLine := func(line string) bool {
		return slices.Equal(strings.Fields(line), []string{metadata.Sum, metadata.Filename})
	}
	if !slices.ContainsFunc(strings.Split(string(sums), "\n"), isPackageLine) {
		return artifact{}, fmt.Errorf("the registry's checksum %s for %s is not in the author's checksum file", metadata.Sum, metadata.Filename)
	}
	zip, err := r.client.openLink(ctx, base, metadata.DownloadURL)
	return artifact{zip: zip, hashes: []string{zipScheme + metadata.Sum}}, err
}

func (r registry) verifySignature(ctx context.Context, base *url.URL, metadata registryPackage, sums []byte) error {
	signature, err := r.client.readLink(ctx, base, metadata.SignatureURL)
	if err != nil {
		return err
	}
	// Like OpenTofu and Terraform, accept an expired key, because releases are never signed again.
	allowExpired := r.client.settings.env["OPENTOFU_ENFORCE_GPG_EXPIRATION"] != "true"
	for _, key := range metadata.SigningKeys.Keys {
		keyring, err := openpgp.ReadArmoredKeyRing(strings.NewReader(key.Armor))
		if err == nil {
			_, err = openpgp.CheckDetachedSignature(keyring, bytes.NewReader(sums), bytes.NewReader(signature), nil)
		}
		isExpired := errors.Is(err, pgperrors.ErrKeyExpired) || errors.Is(err, pgperrors.ErrSignatureExpired)
		if err == nil || isExpired && allowExpired {
			return nil
		}
	}
	return errors.New("its checksums are not signed by any key that the registry lists")
}
