package format

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// This is the format as released. Never change it.
const storedInline = `{"v":2,"size":3,"crc32c":910901175,"tag":"0123456789abc","data":"YWJj"}`

func TestInlineHandle(t *testing.T) {
	want := InlineHandle([]byte("abc"))
	want.Tag = "0123456789abc"
	stored := string(Encode(want))
	assert.JSONEq(t, storedInline, stored)
	got, err := Decode[Handle]([]byte(stored))
	require.NoError(t, err)
	assert.Equal(t, want, got)
	assert.True(t, got.IsInline())
}

func TestADamagedInlineHandleIsRefused(t *testing.T) {
	for old, replacement := range map[string]string{
		`YWJj`:           `YWJk`,
		`"YWJj"`:         `"YW!j"`,
		`,"data":"YWJj"`: ``,
		`"size":3`:       `"size":2`,
		`910901175`:      `1`,
		`0123456789abc`:  `..`,
		`"v":2`:          `"v":1`,
		`"size"`:         `"key":"abcdefghijklm-nopqrstuvwxyz-1","size"`,
	} {
		_, err := Decode[Handle]([]byte(strings.Replace(storedInline, old, replacement, 1)))
		require.ErrorIs(t, err, ErrCorrupt, old)
		assert.NotErrorIs(t, err, errors.ErrUnsupported, old)
	}
}
