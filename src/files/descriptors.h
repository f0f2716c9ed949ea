// Keeping files off the descriptors of stdin, stdout and stderr.
#ifndef TYCHO_FILES_DESCRIPTORS_H
#define TYCHO_FILES_DESCRIPTORS_H

// Gives each of the three that is closed a stand-in, on which reading and writing fail as before. Otherwise
// the next file to be opened would take its number, and get all that is printed.
void reserve_standard_descriptors(void);

#endif
