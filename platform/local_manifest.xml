<?xml version="1.0" encoding="UTF-8"?>
<!-- SPDX-License-Identifier: Apache-2.0 -->
<!-- Copy to .repo/local_manifests/sdcardfs-ext.xml, and set "fetch" to where you keep the project. -->
<manifest>
    <remote name="sdcardfs-ext" fetch="https://git.example.com/" />
    <project name="sdcardfs-ext" path="device/generic/sdcardfs-ext" remote="sdcardfs-ext" revision="main" />
</manifest>
