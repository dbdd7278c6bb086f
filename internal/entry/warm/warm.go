// Package warm has the kernel map, in one call, the memory that the initialisers of hrun's libraries
// are about to fill. Page by page, that is a tenth of each start. It imports only syscall, and so runs before them.
package warm
