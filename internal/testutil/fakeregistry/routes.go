package fakeregistry

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"sync"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
)

type object = map[string]any

func (s *Server) newRouter() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /.well-known/terraform.json", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, object{"providers.v1": "/v1/providers/"})
	})
	mux.HandleFunc("GET /mirror/{host}/{namespace}/{type}/index.json", s.handleVersions(func(versions []string) object {
		index := object{}
		for _, version := range versions {
			index[version] = object{}
		}
		return object{"versions": index}
	}))
	mux.HandleFunc("GET /v1/providers/{namespace}/{type}/versions", s.handleVersions(func(versions []string) object {
		var index []object
		for _, version := range versions {
			index = append(index, object{"version": version, "protocols": []string{"5.0"}})
		}
		return object{"versions": index}
	}))
	mux.HandleFunc("GET /mirror/{host}/{namespace}/{type}/{version}", s.handleRelease(func(w http.ResponseWriter, release Release) {
		writeJSON(w, object{"archives": object{Platform: object{"url": release.buildFilePath("zip"), "hashes": []string{s.GetZipHash(release)}}}})
	}))
	mux.HandleFunc("GET /v1/providers/{namespace}/{type}/{version}/download/"+runtime.GOOS+"/"+runtime.GOARCH, s.handleRelease(s.writeDownloadInfo))
	mux.HandleFunc("GET /files/{namespace}/{type}/{version}/zip", s.handleRelease(func(w http.ResponseWriter, release Release) {
		s.mu.Lock()
		s.downloads[release]++
		s.mu.Unlock()
		_, _ = w.Write(s.GetZip(release))
	}))
	mux.HandleFunc("GET /files/{namespace}/{type}/{version}/sums", s.handleRelease(func(w http.ResponseWriter, release Release) {
		_, _ = w.Write([]byte(s.formatChecksums(release)))
	}))
	mux.HandleFunc("GET /files/{namespace}/{type}/{version}/signature", s.handleRelease(func(w http.ResponseWriter, release Release) {
		panicOnError(openpgp.DetachSign(w, getSigningKey(), strings.NewReader(s.formatChecksums(release)), nil))
	}))
	return mux
}

func (r Release) buildFilePath(file string) string {
	return fmt.Sprintf("/files/%s/%s/%s/%s", r.Namespace, r.Type, r.Version, file)
}

func (r Release) filename() string {
	return fmt.Sprintf("terraform-provider-%s_%s_%s.zip", r.Type, r.Version, Platform)
}

func (s *Server) formatChecksums(release Release) string {
	return s.getArchive(release).checksum + "  " + release.filename() + "\n"
}

func (s *Server) writeDownloadInfo(w http.ResponseWriter, release Release) {
	var key bytes.Buffer
	armorWriter, err := armor.Encode(&key, openpgp.PublicKeyType, nil)
	panicOnError(err)
	panicOnError(errors.Join(getSigningKey().Serialize(armorWriter), armorWriter.Close()))
	writeJSON(w, object{
		"protocols": []string{"5.0"}, "os": runtime.GOOS, "arch": runtime.GOARCH,
		"filename": release.filename(), "shasum": s.getArchive(release).checksum, "download_url": release.buildFilePath("zip"),
		"shasums_url": release.buildFilePath("sums"), "shasums_signature_url": release.buildFilePath("signature"),
		"signing_keys": object{"gpg_public_keys": []object{{"ascii_armor": key.String()}}},
	})
}

func (s *Server) handleVersions(render func(versions []string) object) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var versions []string
		s.mu.Lock()
		for release := range s.packages {
			if release.Namespace == r.PathValue("namespace") && release.Type == r.PathValue("type") {
				versions = append(versions, release.Version)
			}
		}
		s.mu.Unlock()
		if len(versions) == 0 {
			http.NotFound(w, r)
			return
		}
		writeJSON(w, render(versions))
	}
}

func (s *Server) handleRelease(handler func(http.ResponseWriter, Release)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		release := Release{r.PathValue("namespace"), r.PathValue("type"), strings.TrimSuffix(r.PathValue("version"), ".json")}
		if s.GetZip(release) == nil {
			http.NotFound(w, r)
			return
		}
		handler(w, release)
	}
}

func writeJSON(w http.ResponseWriter, body object) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body)
}

var getSigningKey = sync.OnceValue(func() *openpgp.Entity {
	entity, err := openpgp.NewEntity("fakeregistry", "", "", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
	panicOnError(err)
	return entity
})

// panicOnError aborts the request; net/http logs err.
func panicOnError(err error) {
	if err != nil {
		panic(err)
	}
}
