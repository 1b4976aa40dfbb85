# SPDX-License-Identifier: Apache-2.0
"""Mounting sdcardfs-ext, running workloads on it and reporting their cost."""
