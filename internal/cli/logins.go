package cli

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

// A login is what `pollen login` keeps for one service. Each has a file of its own, so two logins never overwrite each other.
type login struct {
	URL   string `json:"url"`
	Token string `json:"token"`
}

// serviceURL is the one spelling of a service's address.
func serviceURL(base *url.URL) string {
	usualPort := map[string]string{"http": ":80", "https": ":443"}[base.Scheme]
	return base.Scheme + "://" + strings.TrimSuffix(strings.ToLower(base.Host), usualPort) + strings.TrimRight(base.EscapedPath(), "/")
}

func loginPath(service string) (string, error) {
	folder, err := os.UserConfigDir()
	return filepath.Join(folder, "pollen", fmt.Sprintf("login-%.8x.json", sha256.Sum256([]byte(service)))), err
}

// keptLogin returns the token that is kept for a service, or "".
func keptLogin(service string) (string, error) {
	path, err := loginPath(service)
	if err != nil {
		return "", nil //nolint:nilerr // a user without a home has kept none
	}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	var kept login
	if json.Unmarshal(text, &kept) != nil || kept.URL != service {
		return "", fmt.Errorf("%s is damaged; delete it, and run pollen login", path)
	}
	return kept.Token, nil
}

func keepLogin(kept login) error {
	path, err := loginPath(kept.URL)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	// A temporary file is made for its user alone, whatever the mode of the one that it replaces.
	file, err := os.CreateTemp(filepath.Dir(path), "new-login-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(json.NewEncoder(file).Encode(kept), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

func forgetLogin(service string) error {
	path, err := loginPath(service)
	if err != nil {
		return err
	}
	return os.Remove(path)
}
