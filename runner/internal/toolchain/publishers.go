package toolchain

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	goversion "github.com/hashicorp/go-version"
	"github.com/hashicorp/hc-install/product"
	"github.com/hashicorp/hc-install/releases"
)

const (
	platform        = runtime.GOOS + "_" + runtime.GOARCH
	maxSumsBytes    = 1 << 20
	maxProgramBytes = 1 << 30
)

var errNoRelease = errors.New("no such release")

// getReleaseBaseURL returns the base URL of the releases of name. A mirror uses the publisher's paths below it.
func (t *Toolchain) getReleaseBaseURL(name Name) string {
	switch mirror := strings.TrimRight(t.options.Mirror, "/"); {
	case name == Terraform && mirror == "":
		return "https://releases.hashicorp.com"
	case name == Terraform:
		return mirror
	case name == OpenTofu && mirror == "":
		return "https://github.com/opentofu/opentofu/releases/download"
	case name == OpenTofu:
		return mirror + "/opentofu"
	case mirror == "":
		return "https://github.com/gruntwork-io/terragrunt/releases/download"
	default:
		return mirror + "/terragrunt"
	}
}

// transport adds the mirror's credentials, which are kept out of URLs because URLs appear in errors. It also
// distinguishes a missing release from an outage, which hc-install does not.
type transport struct {
	credentials *url.Userinfo
	host        string
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if t.credentials != nil && request.URL.Host == t.host {
		request = request.Clone(request.Context())
		password, _ := t.credentials.Password()
		request.SetBasicAuth(t.credentials.Username(), password)
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusNotFound {
		_ = response.Body.Close()
		return nil, errNoRelease
	}
	return response, err
}

func (t *Toolchain) fetchTerraform(ctx context.Context, version, dir string) error {
	parsedVersion, err := goversion.NewVersion(version)
	if err == nil {
		_, err = (&releases.ExactVersion{
			Product: product.Terraform, Version: parsedVersion, InstallDir: dir, Timeout: downloadTimeout,
			ApiBaseURL: t.getReleaseBaseURL(Terraform), ArmoredPublicKey: t.terraformKey, HTTPClient: t.client,
		}).Install(ctx)
	}
	// hc-install drops verification and extraction errors, and then fails to chmod the missing file.
	if pathErr, ok := errors.AsType[*os.PathError](err); ok && pathErr.Op == "chmod" {
		return fmt.Errorf("checksum mismatch or truncated download: %s was not extracted", filepath.Base(pathErr.Path))
	}
	return err //nolint:wrapcheck // The caller adds the name and version.
}

// fetchTerragrunt verifies only the checksum, because most Terragrunt releases are unsigned.
func (t *Toolchain) fetchTerragrunt(ctx context.Context, version, path string) error {
	releaseURL := t.getReleaseBaseURL(Terragrunt) + "/v" + version + "/"
	var sums bytes.Buffer
	if err := t.downloadURL(ctx, releaseURL+"SHA256SUMS", &sums, maxSumsBytes); err != nil {
		return err
	}
	return t.downloadVerified(ctx, releaseURL, "terragrunt_"+platform, sums.String(), path)
}

func (t *Toolchain) fetchOpenTofu(ctx context.Context, version, path string) error {
	releaseURL, prefix := t.getReleaseBaseURL(OpenTofu)+"/v"+version+"/", "tofu_"+version+"_"
	var sums, signature bytes.Buffer
	if err := t.downloadURL(ctx, releaseURL+prefix+"SHA256SUMS", &sums, maxSumsBytes); err != nil {
		return err
	}
	if err := t.downloadURL(ctx, releaseURL+prefix+"SHA256SUMS.gpgsig", &signature, maxSumsBytes); err != nil {
		return err
	}
	keyring, err := openpgp.ReadArmoredKeyRing(strings.NewReader(t.openTofuKey))
	if err == nil {
		_, err = openpgp.CheckDetachedSignature(keyring, bytes.NewReader(sums.Bytes()), &signature, nil)
	}
	if err != nil {
		return fmt.Errorf("verify the checksums' signature: %w", err)
	}
	archive := path + ".tar.gz"
	defer os.Remove(archive)
	if err := t.downloadVerified(ctx, releaseURL, prefix+platform+".tar.gz", sums.String(), archive); err != nil {
		return err
	}
	return extractTarMember(archive, string(OpenTofu), path)
}

func (t *Toolchain) downloadVerified(ctx context.Context, releaseURL, name, sums, path string) error {
	var expectedSum string
	for line := range strings.Lines(sums) {
		if fields := strings.Fields(line); len(fields) == 2 && strings.TrimPrefix(fields[1], "*") == name {
			expectedSum = fields[0]
		}
	}
	if expectedSum == "" {
		return errNoRelease
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	sum := sha256.New()
	if err := errors.Join(t.downloadURL(ctx, releaseURL+name, io.MultiWriter(file, sum), maxProgramBytes), file.Close()); err != nil {
		return err
	}
	if actualSum := hex.EncodeToString(sum.Sum(nil)); !strings.EqualFold(expectedSum, actualSum) {
		return fmt.Errorf("checksum mismatch for %s: actual SHA-256 %s, expected %s", name, actualSum, expectedSum)
	}
	return nil
}

func (t *Toolchain) downloadURL(ctx context.Context, address string, w io.Writer, limit int64) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return fmt.Errorf("parse the mirror's URL: %w", errors.Unwrap(err))
	}
	response, err := t.client.Do(request)
	if err != nil {
		return fmt.Errorf("%s: %w", address, errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s returned %s", address, response.Status)
	}
	_, err = io.Copy(w, http.MaxBytesReader(nil, response.Body, limit))
	return err
}

func extractTarMember(archive, member, path string) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	gzipReader, err := gzip.NewReader(file)
	if err != nil {
		return fmt.Errorf("unpack: %w", err)
	}
	for entries := tar.NewReader(gzipReader); ; {
		header, err := entries.Next()
		if err != nil {
			return fmt.Errorf("find %s in the archive: %w", member, err)
		}
		if header.Name != member {
			continue
		}
		program, err := os.Create(path)
		if err != nil {
			return err
		}
		_, err = io.CopyN(program, entries, header.Size)
		return errors.Join(err, program.Close())
	}
}
