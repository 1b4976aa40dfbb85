// SPDX-License-Identifier: GPL-2.0

// Neither driver has a journal. So the volume is marked as dirty for as long as what is on the
// medium may be inconsistent, and a card that is pulled while idle is clean.

#pragma once

int dirty_flag_begin_change(void);
// A change stopped halfway, so the mark stays.
void dirty_flag_keep(void);
// Writes all that is held back, and takes the mark off if it can.
int dirty_flag_settle(void);
