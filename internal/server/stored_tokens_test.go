package server_test

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/servicetest"
)

func TestATokenOfTheFirstFormatWorksAndIsListed(t *testing.T) {
	t.Parallel()
	// The fixture's own token is lost, so the digest of a new one takes its digest's place.
	token := auth.NewToken()
	digest := auth.DigestOf(token)
	stored := regexp.MustCompile(`"token":"[A-Za-z0-9+/]{43}="`).ReplaceAllLiteral(
		readFixture(t, "testdata/stores/format-1.db.gz"), []byte(`"token":"`+base64.StdEncoding.EncodeToString(digest[:])+`"`))
	config := fixtureConfig(t)
	servicetest.Must(t, os.WriteFile(filepath.Join(config.Data, "pollen.db"), stored, 0o600))
	shop := servicetest.Start(t, config).Bearing(token)

	wantColumn(t, shop.List("/v1/workflows"), "name", "echo")
	wantFields(t, shop.Await("/v1/tokens", 1)[0], "name", "shop", "role", "owner")
	shop.InRole("owner").Expect(204, "DELETE", "/v1/tokens/shop", "")
	shop.Expect(401, "GET", "/v1/me", "")
}
