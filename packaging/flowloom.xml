<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-flowloom+json">
    <comment>Flowloom definition</comment>
    <sub-class-of type="application/json"/>
    <icon name="flowloom-desktop"/>
    <glob pattern="*.flow.json" weight="60"/>
  </mime-type>
</mime-info>
