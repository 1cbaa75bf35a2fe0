package tier

import (
	"fmt"
	"regexp"
	"strings"
)

// Lengths are checked apart, since counted repeats are slow to compile at every start.
const maxRegistryName, maxLocalID = 253, 128

var (
	registryName = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$`)
	localID      = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)
)

// CheckRegistryName refuses a name that does not look like a DNS name.
func CheckRegistryName(name string) error {
	if len(name) > maxRegistryName || !registryName.MatchString(name) {
		return fmt.Errorf("invalid registry name %.80q: use a DNS-like name in lower case, such as acme.example", name)
	}
	return nil
}

// CheckLocalID refuses what cannot be an ID under a registry's name.
func CheckLocalID(id string) error {
	if len(id) > maxLocalID || !localID.MatchString(id) {
		return fmt.Errorf("invalid ID %.80q: use up to 128 letters, digits and the signs - _ . starting with a letter or digit", id)
	}
	return nil
}

// CheckDeploymentID refuses what is neither a local nor a qualified ID.
func CheckDeploymentID(id string) error {
	registry, local, qualified := strings.Cut(id, "/")
	if !qualified {
		return CheckLocalID(id)
	}
	if err := CheckRegistryName(registry); err != nil {
		return err
	}
	return CheckLocalID(local)
}

// Qualify puts the registry's name before a deployment ID that has none.
func Qualify(registry, id string) string {
	if strings.Contains(id, "/") {
		return id
	}
	return registry + "/" + id
}

// QualifyAll returns the sorted set of qualified IDs, keeping nil apart from
// empty.
func QualifyAll(registry string, ids []string) []string {
	ids = sorted(ids)
	for i, id := range ids {
		ids[i] = Qualify(registry, id)
	}
	return sorted(ids)
}
