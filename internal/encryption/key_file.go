package encryption

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// KeyFile returns the path of the generated key. Runs must not be able to read it.
func KeyFile(dataDir string) string {
	return filepath.Join(dataDir, "encryption.key")
}

// Load returns the keys in keyList, as Parse does, followed by the key in KeyFile(dataDir) if it exists. Setting the
// first explicit key is therefore a normal rotation. If keyList is empty and the file is missing, Load generates it.
func Load(keyList, dataDir string) (*Keyring, error) {
	path := KeyFile(dataDir)
	generatedKey, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if keyList != "" {
			return Parse(keyList)
		}
		generatedKey, err = generateKeyFile(path)
	}
	if err != nil {
		return nil, fmt.Errorf("load or create the encryption key in the data directory: %w", err)
	}
	if _, err := Parse(string(generatedKey)); err != nil {
		return nil, fmt.Errorf("%s is damaged, so restore it from a backup: %w", path, err)
	}
	return Parse(keyList + "," + string(generatedKey))
}

// generateKeyFile hard-links a complete file to path, so that a crash leaves no partial key and concurrent callers get
// the same one.
func generateKeyFile(path string) ([]byte, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	tempFile, err := os.CreateTemp(filepath.Dir(path), ".key-")
	if err != nil {
		return nil, err
	}
	defer os.Remove(tempFile.Name())
	_, err = tempFile.WriteString(rand.Text() + rand.Text() + "\n")
	if err := errors.Join(err, tempFile.Sync(), tempFile.Close()); err != nil {
		return nil, err
	}
	if err := os.Link(tempFile.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return os.ReadFile(path)
}
