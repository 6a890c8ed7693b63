// Package certs makes throwaway certificates for tests.
package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Pair is a certificate and its key, in memory and as PEM files.
type Pair struct {
	Certificate       tls.Certificate
	CertFile, KeyFile string
	// BundleFile holds the key and then the certificate, as a Java key store does.
	BundleFile string
}

// CA is a certificate authority that lasts as long as a test.
type CA struct {
	// File holds the authority's certificate in PEM.
	File string
	// Pool trusts this authority alone.
	Pool *x509.CertPool

	tb   testing.TB
	root tls.Certificate
}

// NewCA makes an authority that no other trusts.
func NewCA(tb testing.TB) *CA {
	tb.Helper()
	ca := &CA{tb: tb, Pool: x509.NewCertPool()}
	root := ca.issue(&x509.Certificate{
		Subject:               pkix.Name{CommonName: "Holdfast test CA " + rand.Text()[:8]},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	})
	ca.File, ca.root = root.CertFile, root.Certificate
	ca.Pool.AddCert(ca.root.Leaf)
	return ca
}

// Server issues a certificate for the names and addresses, or without any for
// localhost and 127.0.0.1. It also serves as a client's, as etcd's members need.
func (ca *CA) Server(hosts ...string) Pair {
	ca.tb.Helper()
	if len(hosts) == 0 {
		hosts = []string{"localhost", "127.0.0.1"}
	}
	template := leaf(hosts[0], x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth)
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return ca.issue(template)
}

// Client issues a client certificate with the common name.
func (ca *CA) Client(name string) Pair {
	ca.tb.Helper()
	return ca.issue(leaf(name, x509.ExtKeyUsageClientAuth))
}

func leaf(name string, uses ...x509.ExtKeyUsage) *x509.Certificate {
	return &x509.Certificate{Subject: pkix.Name{CommonName: name}, KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: uses}
}

func (ca *CA) issue(template *x509.Certificate) Pair {
	tb := ca.tb
	tb.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(tb, err)
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	parent, signer := ca.root.Leaf, ca.root.PrivateKey
	if template.IsCA {
		parent, signer = template, key
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	require.NoError(tb, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(tb, err)
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
	certificate, err := tls.X509KeyPair(certPEM, keyPEM)
	require.NoError(tb, err)

	dir := tb.TempDir()
	write := func(name string, content []byte) string {
		path := filepath.Join(dir, name)
		require.NoError(tb, os.WriteFile(path, content, 0o600))
		return path
	}
	return Pair{
		Certificate: certificate,
		CertFile:    write("cert.pem", certPEM),
		KeyFile:     write("key.pem", keyPEM),
		BundleFile:  write("bundle.pem", append(keyPEM, certPEM...)),
	}
}
