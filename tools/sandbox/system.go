package sandbox

import (
	"path/filepath"
	"strings"
	"sync"
)

// settings are the parts of /etc that programs need in order to run. The rest
// of it holds keys, passwords and tokens that root, or a careless mode, can read.
const settings = `alternatives ld.so.cache ld.so.conf ld.so.conf.d ld-musl-* passwd group nsswitch.conf hosts host.conf gai.conf
	localtime timezone locale.alias os-release debian_version lsb-release mime.types protocols services magic terminfo fonts
	ssl/certs ssl/cert.pem ssl/openssl.cnf pki/ca-trust pki/tls/certs pki/tls/cert.pem pki/tls/openssl.cnf ca-certificates crypto-policies
	java java-* maven/m2.conf maven/logging python3 python3.* perl php R`

// systemGrants are what every program may read. No program can move their links, so those are followed once.
var systemGrants = sync.OnceValue(func() []Grant {
	patterns := strings.Fields(systemFolders)
	for name := range strings.FieldsSeq(settings) {
		patterns = append(patterns, "/etc/"+name)
	}
	var grants []Grant
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(pattern) // The patterns are well formed.
		for _, path := range paths {
			if real, err := filepath.EvalSymlinks(path); err == nil {
				grants = append(grants, Grant{Path: path, Real: real})
			}
		}
	}
	return grants
})

// devices are those that every program may read and write.
var devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"}
